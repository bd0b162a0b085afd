import { Budget } from '../../core/budget.js';
import { ConfiguredPolicy } from '../../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../../core/contract.js';
import { RetryFrame } from './frame.js';
import { type RetryEvents, type RetryOptions, type RetryStats, retryRules } from './options.js';

type Parts<Result> = {
  options: RetryOptions<Result>;
  rules: typeof retryRules;
  events: RetryEvents;
};

/** Tries a failed call again, when that is safe. Made by `retry`. */
export class Retry<Result = unknown> extends ConfiguredPolicy<Parts<Result>, never, Result> {
  private readonly budget = new Budget(this.settings.budget);
  private readonly counts = { calls: 0, retries: 0, overBudget: 0 };
  private readonly shared = {
    name: this.name,
    environment: this.environment,
    events: this.events,
    settings: this.settings,
    budget: this.budget,
    counts: this.counts,
  };

  constructor(options: RetryOptions<Result>) {
    super('retry', retryRules, options);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    this.counts.calls++;
    call.run.verifyClaimed = true;
    call.run.declareIdempotent(this.settings.idempotent);
    next.layer.execute(call, next.rest, new RetryFrame(this.shared, call, next, reply));
  }

  stats(): RetryStats {
    const budget = this.budget.balance(this.environment.clock.now());
    return { kind: this.kind, name: this.name, ...this.counts, budget };
  }

  /** @internal */
  protected override reconfigured(): void {
    this.shared.settings = this.settings;
    this.budget.limitTo(this.settings.budget);
  }
}

/** Retries what did not run, and what may have run only if it is idempotent or verified absent. */
export function retry<Result = unknown>(options: RetryOptions<Result>): Retry<Result> {
  return new Retry(options);
}
