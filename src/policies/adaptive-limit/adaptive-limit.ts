import { ConfiguredPolicy } from '../../core/configured-policy.js';
import { type CallScope, type Layer, Next, type Reply } from '../../core/contract.js';
import { type Outcome, TimeoutError } from '../../core/errors.js';
import { answerIn, statusOf } from '../../core/foreign-errors.js';
import { isInstance } from '../../core/thrown.js';
import { type BulkheadStats, type QueueOptions, queueRules } from '../bulkhead/bulkhead.js';
import { Limiter, type LimiterEvents } from '../bulkhead/limiter.js';
import {
  checkLimits,
  LimitFinder,
  type LimitOptions,
  type LimitSettings,
  limitRules,
} from './limit-finder.js';

export interface AdaptiveLimitOptions extends LimitOptions, QueueOptions {}

export interface AdaptiveLimitEvents extends LimiterEvents {
  limitChanged: { policy: string; from: number; to: number };
}

export interface AdaptiveLimitStats extends BulkheadStats {
  /** The service's latency with no queueing, in milliseconds, once it has been seen. */
  baseline: number | undefined;
}

const adaptiveRules = { ...limitRules, ...queueRules };
type Parts = {
  options: AdaptiveLimitOptions;
  rules: typeof adaptiveRules;
  events: AdaptiveLimitEvents;
};

/** The share of the limit that each priority may fill. */
const SHARE = { low: 0.75, normal: 1, high: 1.25 };

/** A bulkhead that learns its limit. Made by `adaptiveLimit`. */
export class AdaptiveLimit extends ConfiguredPolicy<Parts> {
  private readonly finder = new LimitFinder(this.settings);
  private readonly limiter: Limiter = new Limiter(this, 'OVERLOADED', this.finder.limit);
  /** Sits behind the queue, so that waiting there is not taken for the service's latency. */
  private readonly stopwatch: Layer = {
    execute: (call, next, reply) => next.proceed(call, this.measure(call, reply)),
  };

  constructor(options?: AdaptiveLimitOptions) {
    super('adaptiveLimit', adaptiveRules, options);
    this.check(this.settings);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    const share = this.limiter.limit * SHARE[call.run.options.priority ?? 'normal'];
    const limit = share < this.limiter.limit ? Math.max(1, Math.floor(share)) : Math.ceil(share);
    this.limiter.admit(
      call,
      new Next(this.stopwatch, next),
      reply,
      Math.min(limit, this.settings.max),
    );
  }

  stats(): AdaptiveLimitStats {
    const { limit, running, queue, rejected } = this.limiter;
    const { baseline } = this.finder;
    return {
      kind: this.kind,
      name: this.name,
      limit,
      running,
      queued: queue.size,
      rejected,
      baseline,
    };
  }

  /** @internal */
  override holdsState(): boolean {
    return this.limiter.running > 0;
  }

  /** @internal */
  protected override check(settings: LimitSettings): void {
    checkLimits('adaptiveLimit', settings);
  }

  /** @internal */
  protected override reconfigured(): void {
    this.finder.settings = this.settings;
    this.finder.moveTo(this.finder.limit);
    this.applyLimit();
  }

  private measure(call: CallScope, reply: Reply): Reply {
    const { finder, limiter } = this;
    const { clock } = this.environment;
    const startedAt = clock.now();
    const record = (overloaded: boolean): void => {
      finder.record(clock.now() - startedAt, limiter.running, overloaded);
      this.applyLimit();
    };
    return {
      succeed(value) {
        record(false);
        reply.succeed(value);
      },
      fail(error, outcome) {
        // Other failures tend to be quick, and would pass for spare capacity.
        if (showsOverload(call, error, outcome)) record(true);
        reply.fail(error, outcome);
      },
      linger: (work) => reply.linger(work),
    };
  }

  private applyLimit(): void {
    const { limit: from } = this.limiter;
    const { limit: to } = this.finder;
    if (from === to) return;
    this.limiter.resize(to);
    this.events.emit('limitChanged', { policy: this.name, from, to });
  }
}

function showsOverload({ cause }: CallScope, error: unknown, outcome: Outcome): boolean {
  // A caller's short deadline or abort says nothing of the service.
  if (cause !== undefined && cause !== 'timeout') return false;
  if (isInstance(error, TimeoutError)) return outcome === 'unknown';
  return answerIn(error)?.throttled === true || [503, 504].includes(statusOf(error) ?? 0);
}

/** Caps the calls running at once at a limit learned from latency, and sheds low `priority` first. */
export function adaptiveLimit(options?: AdaptiveLimitOptions): AdaptiveLimit {
  return new AdaptiveLimit(options);
}
