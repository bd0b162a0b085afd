import type { Call } from '../../core/call.js';
import { CallHandle, untilAborted } from '../../core/call-handle.js';
import { ConfiguredPolicy, type PolicyOptions } from '../../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../../core/contract.js';
import type { Outcome } from '../../core/errors.js';
import { guard, isThenable } from '../../core/guard.js';
import { flag, optional, syncCallback } from '../../core/options.js';
import { withOutcome } from '../../core/outcome.js';
import type { PolicyStats } from '../../core/policy.js';
import { awaitsVerdict, verifyThen } from '../../core/verify.js';
import { showsDoubtfulWrite } from '../../core/writes.js';
import { mayWork, WriteWatch } from './write-watch.js';

export interface FallbackOptions extends PolicyOptions {
  /** Which failures to cover. Default: all but refusals, and writes that may have run. The caller's abort is never covered. */
  whenError?: (error: unknown, outcome: Outcome) => boolean;
}

export interface FallbackEvents {
  fellBack: { policy: string; error: unknown; outcome: Outcome };
}

export interface FallbackStats extends PolicyStats {
  calls: number;
  fallbacks: number;
}

/** Makes the stand-in for a failed call. */
export type MakeFallback<Value> = (error: unknown, call: Call) => Value | PromiseLike<Value>;

const rules = {
  whenError: optional(syncCallback<(error: unknown, outcome: Outcome) => boolean>()),
};
type Parts = { options: FallbackOptions; rules: typeof rules; events: FallbackEvents };

/** Answers a failed call with a stand-in. Made by `fallback`. */
export class Fallback<Value> extends ConfiguredPolicy<Parts, Value> {
  private calls = 0;
  private fallbacks = 0;
  private readonly mayWork: boolean;

  constructor(
    private readonly standIn: unknown,
    options?: FallbackOptions,
  ) {
    super('fallback', rules, options);
    this.mayWork = mayWork(standIn);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    this.calls++;
    const { run } = call;
    const watches = this.mayWork && !this.settings.whenError;
    const watch = watches ? new WriteWatch(run.follower) : undefined;
    if (watch) run.follower = watch;
    next.layer.execute(call, next.rest, new FallbackFrame(this, call, reply, watch));
  }

  stats(): FallbackStats {
    return { kind: this.kind, name: this.name, calls: this.calls, fallbacks: this.fallbacks };
  }

  /** @internal For its frames: replies to a failure. */
  cover({ call, reply, watch }: FallbackFrame, failure: unknown, last: Outcome): void {
    if (call.cause) return reply.fail(failure, last);
    const outcome = call.run.outcomeAfter(last);
    const error = withOutcome(failure, outcome);
    const { whenError } = this.settings;
    const wanted = whenError
      ? guard(this.environment.logger, 'whenError', () => whenError(error, outcome), flag)
      : last !== 'refused' &&
        !(outcome === 'unknown' && (watch?.mayHaveWritten || mayHaveWritten(call, error)));
    if (!wanted) return reply.fail(failure, last);
    this.fallbacks++;
    call.run.degraded = true;
    if (this.events.active) this.events.emit('fellBack', { policy: this.name, error, outcome });
    if (typeof this.standIn !== 'function') return reply.succeed(this.standIn);

    const handle = new CallHandle(call, call.run.attempts);
    let made: unknown;
    try {
      made = (this.standIn as MakeFallback<Value>)(error, handle);
    } catch (thrown) {
      // Throwing here translates the failure; it does not change what is known of the action.
      return reply.fail(thrown, last);
    } finally {
      if (!isThenable(made)) handle.release();
    }
    if (!isThenable(made)) return reply.succeed(made);
    watch?.replace(call.run);
    untilAborted(call, handle, made).then(
      (value) => reply.succeed(value),
      (thrown) => {
        // A stand-in that waits does work of its own, which may have had an effect.
        call.run.doubt = true;
        reply.fail(thrown, 'unknown');
      },
    );
  }
}

const mayHaveWritten = ({ run }: CallScope, error: unknown): boolean =>
  run.written !== 'nothing' || showsDoubtfulWrite(error, run.idempotent);

class FallbackFrame implements Reply {
  constructor(
    private readonly policy: Pick<Fallback<unknown>, 'cover'>,
    readonly call: CallScope,
    readonly reply: Reply,
    readonly watch: WriteWatch | undefined,
  ) {}

  succeed(value: unknown): void {
    this.reply.succeed(value);
  }

  fail(error: unknown, outcome: Outcome): void {
    if (awaitsVerdict(this.call)) verifyThen(this.call, this, error, outcome);
    else this.policy.cover(this, error, outcome);
  }

  linger(work: Promise<void>): void {
    this.reply.linger(work);
  }
}

/** Answers a failed call with a value, or with what a function makes of the error. */
export function fallback<Value>(
  make: MakeFallback<Value>,
  options?: FallbackOptions,
): Fallback<Value>;
export function fallback<Value>(value: Value, options?: FallbackOptions): Fallback<Value>;
export function fallback(standIn: unknown, options?: FallbackOptions): Fallback<unknown> {
  return new Fallback(standIn, options);
}
