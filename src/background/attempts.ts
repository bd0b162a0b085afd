import { type Backoff, backoffRule } from '../core/backoff.js';
import type { Outcome } from '../core/errors.js';
import {
  duration,
  integer,
  optional,
  positiveDuration,
  syncCallback,
  withDefault,
} from '../core/options.js';
import type { Classify } from '../core/outcome.js';
import type { StoredError } from '../core/stored-error.js';

/** Past its time for retries, work cut short by crashes still gets this many attempts: it may be a bystander. */
const MOST_CRASHES = 10;

/** The rules for the options that say how a step or a job is tried. */
export const attemptRules = {
  timeout: withDefault(positiveDuration, '30s'),
  retryFor: withDefault(duration, '15m'),
  attempts: optional(integer(1)),
  backoff: backoffRule({ max: '30s' }),
  classify: optional(syncCallback<Classify>()),
};

/** The failure of an attempt that was begun and never reported on. */
export const INTERRUPTED: StoredError = {
  name: 'Error',
  code: 'INTERRUPTED',
  message: 'The worker stopped during the attempt.',
};

/** What is stored of the attempts at some leased work. Times are in milliseconds since 1970. */
export interface AttemptRecord {
  /** Counted before each attempt is made, so one that kills its process is spent. */
  attempts: number;
  /** What is known of the failed attempts so far. */
  outcome?: Outcome | undefined;
  retryUntil?: number | undefined;
}

export interface AttemptLimits {
  /** Default: no limit. */
  attempts?: number | undefined;
  backoff: Backoff;
}

/** How one attempt failed. */
export interface FailedAttempt {
  outcome: Outcome;
  /** Milliseconds that the other side asked for. */
  retryAfter?: number | undefined;
  /** Whether another attempt could only fail in the same way. */
  isFinal?: boolean | undefined;
}

/** What is known after a failed attempt, and when to make the next, if there is to be one. */
export function afterFailure(
  record: AttemptRecord,
  failure: FailedAttempt,
  { attempts = Infinity, backoff }: AttemptLimits,
  now: number,
): { outcome: Outcome; retryAt: number | undefined } {
  // A "no" to this attempt says nothing of an earlier one that may have run.
  const outcome = record.outcome === 'unknown' ? 'unknown' : failure.outcome;
  const retryAt = now + Math.max(failure.retryAfter ?? 0, backoff(record.attempts));
  const isSpent = record.attempts >= attempts || retryAt >= (record.retryUntil ?? 0);
  const isLast = isSpent || failure.isFinal || failure.outcome === 'refused';
  return { outcome, retryAt: isLast ? undefined : retryAt };
}

/** Whether to try again after an attempt that an earlier owner began and never reported on. */
export function mayResume(record: AttemptRecord, limits: AttemptLimits, now: number): boolean {
  if (record.attempts >= (limits.attempts ?? Infinity)) return false;
  return record.attempts < MOST_CRASHES || now < (record.retryUntil ?? 0);
}
