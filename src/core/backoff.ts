import type { Duration } from './duration.js';
import { ask, guard } from './guard.js';
import { consoleLogger } from './logger.js';
import {
  between,
  duration,
  flag,
  nested,
  type Rule,
  syncCallback,
  withDefault,
} from './options.js';

/** How the wait between attempts grows. */
export interface BackoffOptions {
  /** The wait after the first failure. Default: `'100ms'`. */
  initial?: Duration;
  /** The longest wait. Default: `'10s'`. */
  max?: Duration;
  /** What each wait is multiplied by. Default: 2. */
  factor?: number;
  /** Draws each wait from half its length to all of it, so that callers spread out. Default: true. */
  jitter?: boolean;
  /** The source of jitter, from 0 up to 1. Default: `Math.random`. */
  random?: () => number;
}

/** The wait in milliseconds after this many failures in a row, counted from 1. */
export type Backoff = (failures: number) => number;

const share = between(0, 1);

/** The rule for a `backoff` option. A part with other defaults passes its own. */
export function backoffRule(defaults: BackoffOptions = {}): Rule<Backoff> {
  const read = nested({
    initial: withDefault(duration, defaults.initial ?? '100ms'),
    max: withDefault(duration, defaults.max ?? '10s'),
    factor: withDefault(between(1), defaults.factor ?? 2),
    jitter: withDefault(flag, defaults.jitter ?? true),
    random: withDefault(syncCallback<() => number>(), Math.random),
  });
  return (value, label) => {
    const { initial, max, factor, jitter, random } = read(value, label);
    // It takes no input, so one draw shows a faulty one now, and not in the middle of an outage.
    if (random !== Math.random) ask(`${label}: random`, random, share);
    return (failures) => {
      // The power overflows to Infinity, and zero times that is NaN.
      const full = initial === 0 ? 0 : Math.min(max, initial * factor ** (failures - 1));
      return jitter
        ? full * (0.5 + (guard(consoleLogger, 'random', random, share) ?? Math.random()) / 2)
        : full;
    };
  };
}
