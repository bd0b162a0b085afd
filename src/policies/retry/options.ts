import { type BackoffOptions, backoffRule } from '../../core/backoff.js';
import { type BudgetOptions, budgetRule } from '../../core/budget.js';
import type { PolicyOptions } from '../../core/configured-policy.js';
import type { Duration } from '../../core/duration.js';
import type { Outcome } from '../../core/errors.js';
import {
  countOrInfinity,
  duration,
  flag,
  optional,
  rule,
  syncCallback,
  withDefault,
} from '../../core/options.js';
import type { PolicyStats } from '../../core/policy.js';

export interface RetryOptions<Result = unknown> extends PolicyOptions {
  /** Whether running the action twice is harmless. If not, it is retried only when it did not run. */
  idempotent: boolean;
  /** The most attempts, counting the first; `Infinity` for no limit. Default: 3. */
  attempts?: number;
  /** The wait between attempts. Default: 100 ms, doubling up to 10 s, with jitter. */
  backoff?: BackoffOptions;
  /** A failure that asks for a longer wait than this is not retried. Default: `'1m'`. */
  maxRetryAfter?: Duration;
  /** Whether to wait until an open breaker lets calls through, and not fail at once. Default: false. */
  waitForBreaker?: boolean;
  /** Which errors are worth retrying; it cannot allow an unsafe retry. Default: all but refusals. */
  whenError?: (error: unknown, outcome: Outcome) => boolean;
  /** Which results to retry, for idempotent calls only. The last one is returned as it is. */
  whenResult?: (result: Result) => boolean;
  /** Default: 20% of calls plus 10 a second, over 10 s. `false` lifts it. */
  budget?: BudgetOptions | false;
}

/** Why a failure was not retried. */
export type GiveUpReason =
  /** It may have run, and the call is not idempotent. */
  | 'unsafe'
  /** It was refused, no retry can help, or `whenError` said no. */
  | 'not-retryable'
  /** The other side said not to, or the request being handled is itself a retry. */
  | 'retried-elsewhere'
  /** A breaker is open, and would turn the next attempt away. */
  | 'circuit-open'
  | 'attempts'
  | 'budget'
  /** The wait would pass the deadline or `maxRetryAfter`. */
  | 'deadline';

export interface RetryEvents {
  /** Attempt number `attempt` will start after `delay` milliseconds. `error` is absent for `whenResult`. */
  retried: { policy: string; attempt: number; delay: number; error: unknown };
  gaveUp: { policy: string; attempts: number; reason: GiveUpReason; error: unknown };
}

export interface RetryStats extends PolicyStats {
  calls: number;
  retries: number;
  /** Retries that the budget denied. */
  overBudget: number;
  /** Retries that the budget would allow now. */
  budget: number;
}

export const retryRules = {
  idempotent: rule<boolean>(
    'true if running the action twice is harmless, or else false',
    (value) => typeof value === 'boolean',
  ),
  attempts: withDefault(countOrInfinity, 3),
  backoff: backoffRule(),
  maxRetryAfter: withDefault(duration, '1m'),
  waitForBreaker: withDefault(flag, false),
  whenError: optional(syncCallback<(error: unknown, outcome: Outcome) => boolean>()),
  whenResult: optional(syncCallback<(result: unknown) => boolean>()),
  budget: budgetRule(0.2, 10),
};
