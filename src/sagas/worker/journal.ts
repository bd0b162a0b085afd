import type { Transaction } from '../../database/types.js';
import type { Entry, WrittenEntry } from '../replay/history.js';
import type { Mail } from '../replay/inbox.js';
import type { Rest } from '../replay/machine.js';
import type { StoredError } from '../stored-error.js';

/** What a worker saves at once. */
export interface Progress {
  entries: WrittenEntry[];
  cause: StoredError | undefined;
  /** The step or undo that has been failing the longest, of those that are being retried. */
  failing?: Pick<Entry, 'slot' | 'failingSince'> | undefined;
  /** How much mail it has read. If there is more, `commit` and `rest` are not applied. */
  mailRead: number;
  /** Passes the point of no return. */
  commit?: boolean | undefined;
  /** Gives up the lease. */
  rest?: Rest | undefined;
}

/** The saga as a save left it. */
export interface Receipt {
  mail: number;
  committed: boolean;
}

/** One saga's durable record, as seen by the worker that holds its lease. */
export interface Journal {
  /** Resolves once it is durable. Rejects only if this worker must let go of the saga. */
  save(progress: Progress): Promise<Receipt>;
  /** Commits `work` together with the entry that it returns, if the lease is still held. */
  transact(timeout: number, work: (tx: Transaction) => Promise<Entry>): Promise<Entry>;
  /** The mail, with only the signals numbered above `after`. */
  readMail(after: number): Promise<Mail>;
}
