import { CallHandle } from './call-handle.js';
import { type CallScope, Next, type Reply } from './contract.js';
import { withDoubt } from './doubt.js';
import type { Outcome } from './errors.js';
import { guard } from './guard.js';
import { oneOf, optional } from './options.js';
import { outcomeOfAction } from './outcome.js';
import type { Watcher } from './scope.js';

const classified = optional(oneOf<Outcome>('not-run', 'refused', 'unknown'));

/** One run of the action: the `call` that it is given, and the innermost frame. */
export class Attempt extends CallHandle implements Watcher {
  /** The HTTP client sets this while nothing has left the process: an abort then means `'not-run'`. */
  unsent = false;
  /** It sets this too while it connects: a timeout is then the service's doing, though nothing was sent. */
  dialing = false;
  private work: Promise<void> | undefined = undefined;

  constructor(
    scope: CallScope,
    private readonly reply: Reply,
  ) {
    super(scope, ++scope.run.attempts);
  }

  /** The HTTP client calls this when a key's stored answer settles what earlier attempts did. */
  dispelDoubt(): void {
    this.scope.run.doubt = false;
  }

  start(): void {
    const { scope } = this;
    const { run } = scope;
    const repeats = run.running++ > 0 || run.doubt;
    let result: unknown;
    try {
      result = repeats ? withDoubt(() => run.action(this)) : run.action(this);
    } catch (error) {
      result = Promise.reject(error);
    }
    this.work = Promise.resolve(result).then(
      (value) => this.succeeded(value),
      (error) => this.failed(error),
    );
    if (scope.cause === undefined) scope.watch(this);
    else this.aborted(scope.reason);
  }

  aborted(reason: unknown): void {
    this.ended = true;
    this.scope.run.running--;
    const outcome = this.unsent ? 'not-run' : 'unknown';
    if (outcome === 'unknown') this.scope.run.doubt = true;
    if (this.dialing) this.scope.run.cutWhileDialing = reason;
    this.announceAbort(reason);
    if (this.work) this.reply.linger(this.work);
    this.reply.fail(reason, outcome);
  }

  private succeeded(value: unknown): void {
    if (this.ended) return;
    this.scope.unwatch(this);
    this.scope.run.running--;
    // It ran. Should a policy go on to fail the call, that failure cannot be called clean.
    this.scope.run.doubt = true;
    this.reply.succeed(value);
  }

  private failed(error: unknown): void {
    if (this.ended) return;
    this.scope.unwatch(this);
    this.scope.run.running--;
    const outcome = this.classify(error);
    if (outcome === 'unknown') this.scope.run.doubt = true;
    this.scope.run.noteFailure(error);
    this.reply.fail(error, outcome);
  }

  private classify(error: unknown): Outcome {
    const { logger, options } = this.scope.run;
    const { classify } = options;
    const stated = classify && guard(logger, 'classify', () => classify(error), classified);
    return stated ?? outcomeOfAction(error);
  }
}

/** The end of every chain. */
export const runAction = new Next({
  execute: (call, _next, reply) => new Attempt(call, reply).start(),
});
