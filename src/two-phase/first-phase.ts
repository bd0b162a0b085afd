import { onAbort } from '../core/caller-signal.js';
import type { Clock } from '../core/clock.js';
import { formatDuration } from '../core/duration.js';
import { TimeoutError } from '../core/errors.js';
import { timedOut } from '../core/within.js';
import { unavailable } from '../database/connection.js';
import { transientFailureOf } from '../database/errors.js';
import type { Committed } from '../database/run-transaction.js';
import type { Transaction, TransactionOptions } from '../database/types.js';
import type { Participant } from './participant.js';

export type Transactions = Record<string, Transaction>;

export interface FirstPhase<Result> {
  id: string;
  /** In the same order for every transaction, so that none waits in a circle for connections. */
  participants: readonly Participant[];
  work(txs: Transactions, id: string): Result | PromiseLike<Result>;
  options: TransactionOptions & { timeout: number };
  clock: Clock;
  /** Undoes what may have been prepared. */
  rollBack(): Promise<unknown>;
}

/** Runs the work, and prepares it in every database. If that fails anywhere, it is undone everywhere. */
export async function runFirstPhase<Result>(phase: FirstPhase<Result>): Promise<Committed<Result>> {
  const { id, options } = phase;
  const { timeout, signal, ...settings } = options;
  signal?.throwIfAborted();
  const failure = new AbortController();
  const failed = new Promise<never>((_, reject) => onAbort(failure.signal, reject));
  const stopListening = onAbort(signal, (reason) => failure.abort(reason));
  const timer = phase.clock.setTimer(() => failure.abort(tooLong(timeout)), timeout);
  const verdict = gate();
  const branches: Promise<Committed<void>>[] = [];
  let preparing = false;

  /** Opens a transaction that stays open until the verdict, and then prepares or rolls back. */
  function open(participant: Participant): Promise<Transaction> {
    return new Promise((opened, refused) => {
      const hold = (tx: Transaction): Promise<void> => {
        opened(tx);
        return verdict.passed;
      };
      // The server's own limit frees the locks if this process freezes.
      const limits = { ...settings, idleTimeout: 2 * timeout, signal: failure.signal };
      const branch = participant.prepare(id, hold, limits);
      branches.push(branch);
      branch.catch((error) => {
        refused(error);
        failure.abort(error);
      });
    });
  }

  async function perform(): Promise<Result> {
    const txs: Transactions = {};
    for (const participant of phase.participants) txs[participant.name] = await open(participant);
    const result = await phase.work({ ...txs }, id);
    // Queued statements may wait for locks, which must happen while the time limit still applies.
    await Promise.all(Object.values(txs).map((tx) => tx.flush()));
    return result;
  }

  try {
    const result = await Promise.race([perform(), failed]);
    preparing = true;
    verdict.open();
    const prepared = await Promise.all(branches);
    return { result, hooks: prepared.flatMap((branch) => branch.hooks) };
  } catch (error) {
    verdict.close(error);
    await Promise.allSettled(branches);
    if (!preparing) throw error;
    await phase.rollBack();
    // Whether a PREPARE landed is unknown, but with no decision to commit, the outcome is not.
    const lostReply = transientFailureOf(error) === 'commit-unknown';
    throw lostReply
      ? unavailable('A participant did not confirm, so nothing was committed')
      : error;
  } finally {
    timer.cancel();
    stopListening();
  }
}

function gate(): { passed: Promise<void>; open(): void; close(error: unknown): void } {
  let controls!: { open(): void; close(error: unknown): void };
  const passed = new Promise<void>((open, close) => {
    controls = { open, close };
  });
  // It may be closed before any branch has come to wait at it.
  passed.catch(() => {});
  return { passed, ...controls };
}

function tooLong(timeout: number): TimeoutError {
  return timedOut(
    `The transaction ran for longer than ${formatDuration(timeout)}, and was rolled back in every database. ` +
      'No server sees a deadlock that spans databases: have transactions touch them in the same order.',
  );
}
