import type { Duration } from './duration.js';
import { between, nested, orFalse, positiveDuration, type Rule, withDefault } from './options.js';
import { RollingWindow } from './rolling-window.js';

/** How many extra attempts are allowed, so that they cannot multiply an overload. */
export interface BudgetOptions {
  /** Extra attempts for each call. Default: 0.2 for `retry`, 0.1 for `hedge`. */
  ratio?: number;
  /** Extra attempts a second on top, so that quiet callers have some. Default: 10 for `retry`, 1 for `hedge`. */
  perSecond?: number;
  /** The time that both are counted over. Default: `'10s'`. */
  window?: Duration;
}

/** A budget's limits, or `false` for none. */
export type BudgetLimits = { ratio: number; perSecond: number; window: number } | false;

export function budgetRule(ratio: number, perSecond: number): Rule<BudgetLimits> {
  return orFalse(
    nested({
      ratio: withDefault(between(0), ratio),
      perSecond: withDefault(between(0), perSecond),
      window: withDefault(positiveDuration, '10s'),
    }),
  );
}

/** Earns extra attempts from calls, and spends them. */
export class Budget {
  private readonly recent = new RollingWindow(1);
  private limits: BudgetLimits = false;

  constructor(limits: BudgetLimits) {
    this.limitTo(limits);
  }

  limitTo(limits: BudgetLimits): void {
    this.limits = limits;
    this.recent.length = limits ? limits.window : 10_000;
  }

  earn(now: number): void {
    this.recent.advance(now);
    this.recent.calls++;
  }

  /** Extra attempts that could be made now. */
  balance(now: number): number {
    if (!this.limits) return Infinity;
    const { ratio, perSecond, window } = this.limits;
    this.recent.advance(now);
    const allowed = Math.floor(this.recent.calls * ratio + (perSecond * window) / 1000);
    return Math.max(0, allowed - this.recent.marked);
  }

  /** Takes one extra attempt, if there is one. */
  spend(now: number): boolean {
    if (this.balance(now) < 1) return false;
    this.recent.marked++;
    return true;
  }
}
