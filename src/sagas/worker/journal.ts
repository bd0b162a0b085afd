import type { StoredError } from '../../core/stored-error.js';
import type { Transaction } from '../../database/types.js';
import type { Entry } from '../replay/history.js';
import type { SignalLog } from '../replay/inbox.js';
import type { Suspension } from '../replay/machine.js';

/** What a worker saves at once. */
export interface Progress {
  entries: Entry[];
  cause: StoredError | undefined;
  /** The step or undo that has been failing the longest, of those that are being retried. */
  failing?: Pick<Entry, 'slot' | 'failingSince'> | undefined;
  /** How many signals it has read. If there are more, `commit` and `suspension` are not applied. */
  signalsRead: number;
  /** Passes the point of no return. */
  commit?: boolean | undefined;
  /** Gives up the lease. */
  suspension?: Suspension | undefined;
}

/** The saga as a save left it. */
export interface Receipt {
  signalCount: number;
  committed: boolean;
}

/** One saga's durable record, as seen by the worker that holds its lease. */
export interface Journal {
  /** Resolves once it is durable. Rejects only if this worker must let go of the saga. */
  save(progress: Progress): Promise<Receipt>;
  /** Commits `work` together with the entry that it returns, if the lease is still held. */
  transact(
    timeout: number,
    work: (tx: Transaction) => Promise<Entry>,
    signal: AbortSignal,
  ): Promise<Entry>;
  /** With only the signals numbered above `after`. */
  readSignals(after: number): Promise<SignalLog>;
}
