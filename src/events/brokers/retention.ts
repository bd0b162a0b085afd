import type { Logger } from '../../core/logger.js';
import { orFalse, positiveDuration, type Rule } from '../../core/options.js';

const WEEK = 604_800_000;

/** How long a broker's own streams keep messages. A stream that it only reads is its publisher's. */
export interface Retention {
  /** Milliseconds, or `Infinity`. */
  readonly age: number;
  /** False for the default. */
  readonly chosen: boolean;
}

/** The rule for a broker's `retention` option. */
export const retentionRule: Rule<Retention> = (value, label) =>
  value === undefined
    ? { age: WEEK, chosen: false }
    : { age: orFalse(positiveDuration)(value, label) || Infinity, chosen: true };

/** Tells a publisher that chose a retention when its stream, which keeps messages for `age`, has another. */
export function reportRetention(
  logger: Logger,
  wanted: Retention,
  found: { stream: string; age: number; remedy: string },
): void {
  // Servers round it, to seconds at the worst.
  if (!wanted.chosen || found.age === wanted.age || Math.abs(found.age - wanted.age) < 1000) return;
  const { stream, age, remedy } = found;
  logger[age < wanted.age ? 'error' : 'warn'](
    { stream, retention: age, wanted: wanted.age, remedy },
    'The stream has another retention than this broker was given, and keeps it.',
  );
}
