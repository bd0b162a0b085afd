import type { PolicyOptions } from '../../core/configured-policy.js';
import type { Duration } from '../../core/duration.js';
import {
  integer,
  optional,
  positiveDuration,
  rule,
  type Settings,
  withDefault,
} from '../../core/options.js';
import type { PolicyStats } from '../../core/policy.js';

export type CircuitState = 'closed' | 'open' | 'half-open';

export interface CircuitBreakerOptions extends PolicyOptions {
  /** Opens after this many failures in a row. Given alone, it replaces the default `failureRate`. */
  consecutiveFailures?: number;
  /** Opens when this share of the calls in `window` failed. Default: 0.5. */
  failureRate?: number;
  /** The fewest calls in `window` that `failureRate` is judged on. Default: 20. */
  minimumCalls?: number;
  /** Default: `'10s'`. */
  window?: Duration;
  /** A call that takes this long counts as a failure, even if it succeeds. Default: none does. */
  slowCall?: Duration;
  /** How long it stays open before it tries the service again. Default: `'10s'`. */
  openFor?: Duration;
  /** How many trial calls must succeed, while half-open, for it to close. Default: 1. */
  probes?: number;
}

export interface CircuitBreakerEvents {
  stateChanged: { policy: string; from: CircuitState; to: CircuitState };
  rejected: { policy: string; retryAfter: number | undefined };
}

export interface CircuitBreakerStats extends PolicyStats {
  state: CircuitState;
  isolated: boolean;
  /** Calls judged in the current window, and the failures among them. */
  recentCalls: number;
  recentFailures: number;
  /** How many times it has opened. */
  openings: number;
  rejected: number;
}

const share = rule<number>(
  'a share above 0 and at most 1, such as 0.5',
  (value) => typeof value === 'number' && value > 0 && value <= 1,
);

export const breakerRules = {
  consecutiveFailures: optional(integer(1)),
  failureRate: optional(share),
  minimumCalls: withDefault(integer(1), 20),
  window: withDefault(positiveDuration, '10s'),
  slowCall: optional(positiveDuration),
  openFor: withDefault(positiveDuration, '10s'),
  probes: withDefault(integer(1), 1),
};

export type BreakerSettings = Settings<typeof breakerRules>;
