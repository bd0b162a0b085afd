import type { Timer } from '../../core/clock.js';
import { outcomeOfStatus } from '../../core/outcome.js';
import { type Admission, admit, type Recover } from '../../idempotency/admission.js';
import { type DatabaseStore, databaseStore } from '../../idempotency/database/store.js';
import { type Effects, runAtomically } from '../../idempotency/database/transaction.js';
import { type Ending, Runs } from '../../idempotency/runs.js';
import type {
  Claim,
  Eventually,
  IdempotencyStore,
  StoredResponse,
} from '../../idempotency/store.js';
import { timeLimited } from '../../idempotency/time-limit.js';
import { HEADER } from '../../wire/headers.js';
import type { Answer } from '../../wire/problem.js';
import type { Captured, Exchange } from '../middleware.js';
import { COMMIT_FAILED, confirmDuplicate, REJECTIONS, replayOf, toKeep } from './answers.js';
import type { HandlerState } from './handler-state.js';
import { type IdempotencySettings, isDatabase } from './options.js';
import type { Reporter } from './reporter.js';

/** A request that has been read, and is ready for the store. */
export interface Attempt {
  readonly exchange: Exchange;
  readonly state: HandlerState;
  readonly claim: Claim | undefined;
  readonly recover: Recover | undefined;
}

/** A request with no key is never replayed, so only the fact of its answer is kept. */
const SEEN: StoredResponse = { status: 204, headers: {}, body: '' };

/** Takes a request through the store and its handler: under a lease, or inside a transaction. */
export class Runner {
  readonly store: IdempotencyStore;
  private readonly database: DatabaseStore | undefined;
  private readonly runs: Runs;

  constructor(
    private readonly settings: IdempotencySettings,
    private readonly reporter: Reporter,
  ) {
    const { store, storeTimeout, clock } = settings;
    this.database = isDatabase(store) ? databaseStore(store, settings) : undefined;
    this.store = timeLimited(this.database ?? (store as IdempotencyStore), storeTimeout, clock);
    this.runs = new Runs(this.store, settings, reporter);
  }

  run(attempt: Attempt): Eventually<void> {
    const { claim } = attempt;
    if (this.settings.transaction) return this.runInTransaction(attempt);
    if (!claim) return attempt.exchange.next();
    const admission = admit(this.store, claim, attempt.recover);
    if (!(admission instanceof Promise)) return this.runUnderLease(attempt, claim, admission);
    return admission.then(
      (admitted) => this.runUnderLease(attempt, claim, admitted),
      (error) => this.unavailable(attempt, error),
    );
  }

  private runUnderLease(attempt: Attempt, claim: Claim, admission: Admission): void {
    if (admission.kind !== 'run') return this.answer(attempt, admission);
    const run = this.runs.start(claim);
    this.startHandler(attempt, (ending) => {
      if (ending === 'unknown') this.reporter.doubted(claim);
      // The response waits for the store, so that a retry which follows it finds it there.
      return this.runs.finish(run, ending) as Eventually<undefined>;
    });
  }

  private async runInTransaction(attempt: Attempt): Promise<void> {
    const { clock, lease, storeTimeout, transaction = {}, logger } = this.settings;
    let started = false;
    const done = runAtomically(
      this.database as DatabaseStore,
      { clock, lease, storeTimeout, transaction },
      {
        claim: attempt.claim,
        recover: attempt.recover,
        handle: (tx) =>
          new Promise((resolve) => {
            started = true;
            attempt.state.transaction = tx;
            this.startHandler(attempt, (ending, captured) => {
              const effects = effectsOf(ending, captured);
              resolve(effects);
              // An answer after the transaction was given up, or one that it failed to keep, is untrue.
              const untrue = effects.response ? COMMIT_FAILED : undefined;
              if (given !== undefined) return untrue;
              given = effects;
              return done.then(
                () => undefined,
                () => untrue,
              );
            });
          }),
      },
    );
    let given: Effects | undefined;

    try {
      const admission = await done;
      if (admission.kind !== 'run') this.answer(attempt, admission);
    } catch (err) {
      if (!started) return this.unavailable(attempt, err);
      logger.error(
        { err },
        "A request's transaction did not commit, or its commit was not confirmed.",
      );
    }
  }

  /** Runs the handler. `ended` is called when it answers, and before that too if it is abandoned. */
  private startHandler(
    { exchange, state }: Attempt,
    ended: (ending: Ending, captured?: Captured) => Eventually<Answer | undefined>,
  ): void {
    const { counts } = this.reporter;
    let running = true;
    let abandon: Timer | undefined;
    const end = (ending: Ending, captured?: Captured): Eventually<Answer | undefined> => {
      if (running) counts.running--;
      running = false;
      abandon?.cancel();
      return ended(ending, captured);
    };

    counts.started++;
    counts.running++;
    exchange.response.capture(this.settings.maxResponseSize, (captured) =>
      end(this.endingOf(captured, state), captured),
    );
    exchange.next();
    if (!running) return;
    exchange.response.onClose(() => {
      if (!running) return;
      abandon = this.settings.clock.setTimer(() => void end('unknown'), this.settings.abandonAfter);
      abandon.unref();
    });
  }

  private endingOf(captured: Captured, state: HandlerState): Ending {
    const { status, origin } = captured;
    // Only a middleware's own answer still has the mark. An error from elsewhere proves nothing here.
    if (captured.headers[HEADER.outcome] === 'not-run') return 'not-run';
    if (status >= 400) {
      if (origin !== 'downstream-error' && this.settings.notRunStatuses.includes(status))
        return 'not-run';
      if (outcomeOfStatus(status) === 'unknown') return 'unknown';
    }
    return state.key === undefined ? SEEN : toKeep(captured);
  }

  private answer(
    { exchange, state, claim }: Attempt,
    admission: Exclude<Admission, { kind: 'run' }>,
  ): void {
    if (state.key === undefined && admission.kind !== 'full') {
      this.reporter.rejected(claim, 'duplicate');
      exchange.respond(confirmDuplicate());
    } else if (admission.kind === 'replay') {
      this.reporter.replayed(claim, admission.response.status);
      exchange.respond(replayOf(admission.response));
    } else {
      this.reporter.rejected(claim, admission.kind);
      exchange.respond(REJECTIONS[admission.kind]);
    }
  }

  private unavailable({ exchange, claim }: Attempt, error: unknown): void {
    this.reporter.storeFailed(error);
    this.reporter.rejected(claim, 'store-failed');
    exchange.respond(REJECTIONS['store-failed']);
  }
}

/** A refusal that the handler returns commits its writes, as when it records a declined payment. One that it throws does not. */
function effectsOf(ending: Ending, captured: Captured | undefined): Effects {
  if (typeof ending === 'string' || !captured) {
    return { response: undefined, keepWrites: false, needsWrites: false };
  }
  const keepWrites = captured.origin === 'handler';
  return { response: ending, keepWrites, needsWrites: keepWrites && captured.status < 400 };
}
