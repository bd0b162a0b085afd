import { ConfiguredPolicy, type PolicyOptions } from '../../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../../core/contract.js';
import type { Duration } from '../../core/duration.js';
import { duration, integer, optional, orFalse, withDefault } from '../../core/options.js';
import type { PolicyStats } from '../../core/policy.js';
import { Limiter, type LimiterEvents } from './limiter.js';

export interface QueueOptions extends PolicyOptions {
  /** How many calls may wait for a slot. Default: 0. */
  queued?: number;
  /** How long one may wait. Default: until its deadline. */
  maxWait?: Duration;
  /** How long an action that runs on after its call has ended keeps its slot; `false` for ever. Default: `'1m'`. */
  reclaimAfter?: Duration | false;
}

export interface BulkheadOptions extends QueueOptions {
  /** How many calls may run at once. */
  running: number;
}

export interface BulkheadStats extends PolicyStats {
  limit: number;
  running: number;
  queued: number;
  rejected: number;
}

export const queueRules = {
  queued: withDefault(integer(0), 0),
  maxWait: optional(duration),
  reclaimAfter: withDefault(orFalse(duration), '1m'),
};
const rules = { running: integer(1), ...queueRules };
type Parts = { options: BulkheadOptions; rules: typeof rules; events: LimiterEvents };

/** Limits how many calls run at once. Made by `bulkhead`. */
export class Bulkhead extends ConfiguredPolicy<Parts> {
  private readonly limiter: Limiter = new Limiter(this, 'BULKHEAD_FULL', this.settings.running);

  constructor(options: BulkheadOptions) {
    super('bulkhead', rules, options);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    this.limiter.admit(call, next, reply);
  }

  stats(): BulkheadStats {
    const { limit, running, queue, rejected } = this.limiter;
    return { kind: this.kind, name: this.name, limit, running, queued: queue.size, rejected };
  }

  /** @internal */
  override holdsState(): boolean {
    return this.limiter.running > 0;
  }

  /** @internal */
  protected override reconfigured(): void {
    this.limiter.resize(this.settings.running);
  }
}

/** Caps the calls running at once. An action that outlives its timeout keeps its slot until it ends, or for `reclaimAfter`. */
export function bulkhead(options: BulkheadOptions): Bulkhead {
  return new Bulkhead(options);
}
