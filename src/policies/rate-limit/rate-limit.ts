import { ConfiguredPolicy, type PolicyOptions } from '../../core/configured-policy.js';
import { awaitAnswer, type CallScope, type Next, type Reply } from '../../core/contract.js';
import { type Duration, formatDuration } from '../../core/duration.js';
import { RejectedError, stackless } from '../../core/errors.js';
import { duration, withDefault } from '../../core/options.js';
import type { PolicyStats } from '../../core/policy.js';
import { PermitQueue } from './permit-queue.js';
import { type PermitOptions, Permits, permitRules } from './permits.js';
import type { Permit } from './store.js';

export interface RateLimitOptions extends PermitOptions, PolicyOptions {
  /** How long a call may wait for a permit, in order of arrival. Default: 0. */
  maxWait?: Duration;
}

export interface RateLimitEvents {
  rejected: { policy: string; partition: string; retryAfter: number };
  storeFailed: { policy: string; error: unknown };
}

export interface RateLimitStats extends PolicyStats {
  allowed: number;
  rejected: number;
  /** Calls waiting for a permit. */
  queued: number;
  partitions: number;
  storeFailures: number;
}

const rules = { ...permitRules, maxWait: withDefault(duration, 0) };
type Parts = { options: RateLimitOptions; rules: typeof rules; events: RateLimitEvents };

/** Limits how often calls start. Made by `rateLimit`. */
export class RateLimit extends ConfiguredPolicy<Parts> {
  /** @internal */
  protected override readonly fixed = ['maxPartitions'];
  private allowed = 0;
  private rejected = 0;
  private advice = this.describeLimit();
  private readonly queues = new Map<string, PermitQueue>();
  private readonly permits = new Permits(this.name, this.environment, this.settings, (error) =>
    this.events.emit('storeFailed', { policy: this.name, error }),
  );

  constructor(options: RateLimitOptions) {
    super('rateLimit', rules, options);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    const partition = call.run.options.partition ?? '';
    // Newcomers join a queue without asking, so that they cannot overtake it.
    const queue = this.queues.size > 0 ? this.queues.get(partition) : undefined;
    const permit = queue ? queue.denial() : this.permits.take(partition);
    if (permit instanceof Promise) this.decideLater(permit, partition, call, next, reply);
    else this.decide(permit, partition, call, next, reply);
  }

  stats(): RateLimitStats {
    const { kind, name, allowed, rejected, permits } = this;
    const queued = [...this.queues.values()].reduce((sum, queue) => sum + queue.size, 0);
    return {
      kind,
      name,
      allowed,
      rejected,
      queued,
      partitions: permits.partitions,
      storeFailures: permits.gate.failures,
    };
  }

  /** @internal */
  override holdsState(): boolean {
    return this.permits.inUse();
  }

  /** @internal */
  protected override reconfigured(): void {
    this.permits.settings = this.settings;
    this.advice = this.describeLimit();
    for (const queue of this.queues.values()) queue.serveNow();
  }

  // Each path that makes a closure is a method of its own, or every call would pay for the closure's variables.
  private decideLater(
    permit: Promise<Permit | undefined>,
    partition: string,
    call: CallScope,
    next: Next,
    reply: Reply,
  ): void {
    awaitAnswer(call, reply, permit, (answer) => this.decide(answer, partition, call, next, reply));
  }

  private decide(
    permit: Permit | undefined,
    partition: string,
    call: CallScope,
    next: Next,
    reply: Reply,
  ): void {
    if (permit === undefined) return reply.fail(this.permits.gate.rejection(), 'not-run');
    if (!permit.allowed) return this.waitOrReject(permit, partition, call, next, reply);
    this.allowed++;
    next.proceed(call, reply);
  }

  private waitOrReject(
    permit: Permit,
    partition: string,
    call: CallScope,
    next: Next,
    reply: Reply,
  ): void {
    const { limit, per, maxWait } = this.settings;
    // No more than `limit` of those ahead can go in each window.
    const soonest =
      permit.resetAfter + Math.floor((this.queues.get(partition)?.size ?? 0) / limit) * per;
    if (maxWait === 0 || soonest > maxWait || soonest >= call.remaining())
      return this.reject(partition, soonest, reply);

    const queue = this.queueFor(partition, permit.resetAfter);
    void queue.wait(call, maxWait).then((admitted) => {
      if (admitted) this.decide({ ...permit, allowed: true }, partition, call, next, reply);
      else if (call.cause) reply.fail(call.reason, 'not-run');
      else this.reject(partition, queue.denial().resetAfter, reply);
    });
  }

  private queueFor(partition: string, delay: number): PermitQueue {
    let queue = this.queues.get(partition);
    if (queue === undefined) {
      const take = async (): Promise<Permit | undefined> => this.permits.take(partition);
      queue = new PermitQueue(this.environment.clock, delay, take, () =>
        this.queues.delete(partition),
      );
      this.queues.set(partition, queue);
    }
    return queue;
  }

  private reject(partition: string, retryAfter: number, reply: Reply): void {
    const { name: policy } = this;
    this.rejected++;
    if (this.events.active) this.events.emit('rejected', { policy, partition, retryAfter });
    const details = { code: 'RATE_LIMITED', outcome: 'not-run', policy, retryAfter } as const;
    reply.fail(stackless(RejectedError, this.advice, details), 'not-run');
  }

  private describeLimit(): string {
    const { limit, per } = this.settings;
    return `"${this.name}" allows ${limit} calls in ${formatDuration(per)}, so the call was not made. Try again after retryAfter.`;
  }
}

/** Allows each `partition` at most `limit` calls in any rolling window of `per`. */
export function rateLimit(options: RateLimitOptions): RateLimit {
  return new RateLimit(options);
}
