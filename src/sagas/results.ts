import { type Loop, type NextPass, startLoop } from '../background/loop.js';
import { CLEANUP_TIMEOUT, stopWithin } from '../background/stop.js';
import { onAbort } from '../core/caller-signal.js';
import { UsageError } from '../core/errors.js';
import { readJson } from '../core/json.js';
import { show } from '../core/show.js';
import { TransactionView } from '../database/transaction.js';
import type { JoinedTransaction } from '../database/types.js';
import { compensatedError, notFoundError, SagaError, stuckError } from './errors.js';
import type { SagasSettings } from './options.js';
import { STEP_IN_DOUBT } from './replay/verdict.js';
import { type Awaited, readEndings, type SagaEnding } from './store/endings.js';
import type { Departure } from './worker/execution.js';

const SHORTEST_POLL = 20;

/** How long `result()` waits for the transaction that started its saga. */
const COMMIT_TIMEOUT = 10_000;

interface Wanted extends Awaited {
  /** The caller's transaction that started it, if one did. */
  tx: JoinedTransaction | undefined;
}

interface Waiter extends Awaited {
  resolve(ending: SagaEnding): void;
  reject: (error: unknown) => void;
}

/** Answers `result()`: at once for a saga that ends on this worker, and by one shared poll for the rest. */
export class Results {
  private readonly waiters = new Map<string, Set<Waiter>>();
  private readonly loop: Loop;
  private lastNews = 0;
  private isStopped = false;

  constructor(
    private readonly settings: SagasSettings,
    private readonly runsHere: (id: string) => boolean,
  ) {
    const { clock, logger, pollInterval: interval } = settings;
    this.loop = startLoop({
      name: 'saga results',
      interval,
      clock,
      logger,
      run: () => this.poll(),
    });
  }

  async wait(awaited: Wanted, signal: AbortSignal | undefined): Promise<unknown> {
    const { id } = awaited;

    const { status, result, cause, problem } = await this.ending(awaited, signal);
    if (status === 'completed') return readJson(result);
    if (status === 'stuck' && problem) throw stuckError(id, problem);
    throw cause ? compensatedError(id, cause, problem?.code === STEP_IN_DOUBT) : notFoundError(id);
  }

  /** A saga has left this worker. */
  left(id: string, departure: Departure | undefined): void {
    const waiters = this.waiters.get(id);
    if (!waiters) return;
    if (!departure || !['completed', 'compensated', 'stuck'].includes(departure.status)) {
      this.lastNews = this.settings.clock.now();
      return;
    }
    for (const waiter of waiters) waiter.resolve(departure);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    void this.loop.stop();
    await this.answerOnce();
  }

  private ending(awaited: Wanted, signal: AbortSignal | undefined): Promise<SagaEnding> {
    const { id, tx } = awaited;
    const isUncommitted = (): boolean => tx instanceof TransactionView && tx.isOpen;
    return new Promise((resolve, reject) => {
      const waiters = this.waiters.get(id) ?? new Set();
      const stopListening = onAbort(signal, (reason) => waiter.reject(reason));
      // Awaited inside that transaction, it would hold a connection and its locks for ever.
      const commitTimer = isUncommitted()
        ? this.settings.clock.setTimer(() => {
            if (isUncommitted()) waiter.reject(awaitedInside(id));
          }, COMMIT_TIMEOUT)
        : undefined;
      const leaving =
        <Value>(settle: (value: Value) => void) =>
        (value: Value): void => {
          commitTimer?.cancel();
          stopListening();
          if (waiters.delete(waiter) && waiters.size === 0) this.waiters.delete(id);
          settle(value);
        };
      const waiter: Waiter = { ...awaited, resolve: leaving(resolve), reject: leaving(reject) };
      this.waiters.set(id, waiters.add(waiter));

      if (this.isStopped) return void this.answerOnce();
      if (this.runsHere(id)) return;
      this.lastNews = this.settings.clock.now();
      this.loop.wake();
    });
  }

  private allWaiters(): Waiter[] {
    return [...this.waiters.values()].flatMap((waiters) => [...waiters]);
  }

  /** Polls quickly just after a wait begins, and less often as it goes on. */
  private async poll(): Promise<NextPass> {
    const { db, clock } = this.settings;
    for (let isCutShort = true; isCutShort; ) {
      const elsewhere = this.allWaiters().filter(({ id }) => !this.runsHere(id));
      if (elsewhere.length === 0) return;
      const { endings, more } = await readEndings(db, elsewhere);
      for (const [index, ending] of endings) elsewhere[index]?.resolve(ending);
      isCutShort = more;
    }
    return SHORTEST_POLL + (clock.now() - this.lastNews) / 4;
  }

  private async answerOnce(): Promise<void> {
    const waiters = this.allWaiters();
    let cause: unknown;
    const polling = this.poll().catch((error: unknown) => (cause = error));
    await stopWithin(this.settings.clock, CLEANUP_TIMEOUT, polling);
    for (const { id, reject } of waiters) {
      const what = 'had not ended when this instance stopped. It goes on wherever a worker runs.';
      reject(new SagaError(id, what, { code: 'SAGAS_STOPPED', outcome: 'unknown', cause }));
    }
  }
}

function awaitedInside(id: string): UsageError {
  return new UsageError(
    `Saga ${show(id)} cannot begin until the transaction that started it commits. Await result() after the commit, not inside it.`,
    { code: 'RESULT_IN_TRANSACTION' },
  );
}
