import type { Call, RunOptions } from './call.js';
import { CallHandle } from './call-handle.js';
import type { CallScope, Next, Reply } from './contract.js';
import { type Outcome, stackless, TrysailError, UsageError } from './errors.js';
import { outcomeOf, withOutcome } from './outcome.js';
import { Scope, type Watcher } from './scope.js';

/** The call that a policy written with `definePolicy` is given. */
export interface PolicyCall extends Call {
  /** What was passed to `run`. */
  readonly options: Readonly<RunOptions>;
  /** Marks the result as a stand-in, which `settle` reports as `degraded`. */
  markDegraded(): void;
}

/**
 * The frame for a policy written as an async function. It keeps the contract on the function's
 * behalf: one reply, a prompt one on abort, and an end to any `next` that is left running.
 */
export class AsyncFrame extends CallHandle implements PolicyCall, Watcher {
  /** What the policy's own waits and its `next` calls run in. */
  readonly inner: CallScope;
  private readonly attemptsBefore: number;
  private unanswered = 0;
  private failures: Map<unknown, Outcome> | undefined = undefined;

  constructor(
    scope: CallScope,
    private readonly rest: Next,
    private readonly reply: Reply,
  ) {
    super(scope, scope.run.attempts + 1);
    this.attemptsBefore = scope.run.attempts;
    this.inner = new Scope(scope, undefined, scope.run);
  }

  get options(): Readonly<RunOptions> {
    return this.scope.run.options;
  }

  markDegraded(): void {
    if (!this.ended) this.scope.run.degraded = true;
  }

  start(handle: (frame: AsyncFrame) => unknown): void {
    this.scope.watch(this);
    new Promise((resolve) => resolve(handle(this))).then(
      (value) => {
        if (this.end()) this.reply.succeed(value);
      },
      (error) => {
        if (this.end()) this.reply.fail(error, this.outcomeOf(error));
      },
    );
  }

  /** Runs the rest of the pipeline. */
  next(): Promise<unknown> {
    const result = new Promise((resolve, reject) => {
      if (this.ended) return reject(this.inner.reason ?? superseded());
      const { run } = this.scope;
      if (run.idempotent === false && (run.doubt || this.unanswered > 0)) return reject(unsafe());
      this.unanswered++;
      this.rest.proceed(this.inner, {
        succeed: (value) => {
          this.unanswered--;
          resolve(value);
        },
        fail: (thrown, outcome) => {
          this.unanswered--;
          const error = withOutcome(thrown, run.outcomeAfter(outcome));
          (this.failures ??= new Map()).set(error, outcome);
          reject(error);
        },
        linger: (work) => this.reply.linger(work),
      });
    });
    // A policy may rightly walk away from a `next` that lost a race.
    result.catch(() => {});
    return result;
  }

  /** Reports work that will run on after the reply, so that an outer bulkhead keeps its slot. */
  linger(work: Promise<void>): void {
    this.reply.linger(work);
  }

  /** The outcome of the attempt that failed with this error. */
  outcomeOf(error: unknown): Outcome {
    return this.failures?.get(error) ?? outcomeOf(error);
  }

  aborted(reason: unknown): void {
    this.ended = true;
    this.inner.follow();
    this.announceAbort(reason);
    const { run } = this.scope;
    this.reply.fail(
      reason,
      run.doubt && run.attempts > this.attemptsBefore ? 'unknown' : 'not-run',
    );
  }

  private end(): boolean {
    if (this.ended) return false;
    this.ended = true;
    this.release();
    this.scope.unwatch(this);
    this.inner.abort(this.unanswered > 0 ? superseded() : undefined, 'superseded');
    return true;
  }
}

function superseded(): TrysailError {
  const message = 'This attempt is no longer needed: the call has its answer.';
  return stackless(TrysailError, message, { code: 'SUPERSEDED', outcome: 'unknown' });
}

function unsafe(): UsageError {
  const message = 'next was called again, but the action may have run and is not idempotent.';
  return new UsageError(message, { code: 'NOT_IDEMPOTENT' });
}
