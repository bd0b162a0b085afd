import type { Outcome } from '../../core/errors.js';
import type { StepSettings } from '../step-options.js';
import type { StoredError } from '../stored-error.js';
import type { Entry } from './history.js';
import type { Operation } from './operation.js';

/** Past `retryFor`, a step cut short by crashes still gets this many attempts: it may be a bystander. */
const MOST_CRASHES = 10;

const INTERRUPTED: StoredError = {
  name: 'Error',
  code: 'INTERRUPTED',
  message: 'The worker stopped during the attempt.',
};

/** The change that gives a stuck entry a fresh time for retries. */
export const RETRIED: Partial<Entry> = {
  state: 'waiting',
  retryUntil: undefined,
  failingSince: undefined,
  endedAt: undefined,
};

/** How one attempt failed. */
export interface Failure {
  outcome: Outcome;
  error: StoredError;
  /** Milliseconds that the other side asked for. */
  retryAfter?: number | undefined;
  /** Whether another attempt could only fail in the same way. */
  isFinal?: boolean | undefined;
}

const settingsOf = (operation: Operation): StepSettings => operation.step?.settings as StepSettings;

/** Whether the work runs in the saga's own database, where a failure leaves nothing behind. */
export const isLocal = (operation: Operation): boolean =>
  (operation.undoes ?? operation).kind === 'transaction';

/** Whether an earlier attempt may have had its effect. A rollback does not take back a call to another service. */
export const mayHaveRun = (operation: Operation): boolean =>
  isLocal(operation) ? operation.entry.attempts > 1 : operation.entry.outcome === 'unknown';

/** The change that announces an attempt. It is saved first, so that a crash leaves the doubt on record. */
export function beginAttempt(operation: Operation, now: number): Partial<Entry> {
  const { entry, undoes } = operation;
  const { retryFor, undoRetryFor } = settingsOf(operation);
  return {
    state: 'running',
    attempts: entry.attempts + 1,
    wakeAt: undefined,
    retryUntil: entry.retryUntil ?? now + (undoes ? undoRetryFor : retryFor),
  };
}

/** The change after a failed attempt: wait for the next, or give up. */
export function failAttempt(operation: Operation, failure: Failure, now: number): Partial<Entry> {
  const { entry } = operation;
  const { error, retryAfter = 0, isFinal } = failure;
  // A "no" to this attempt says nothing of an earlier one that may have run.
  const outcome = entry.outcome === 'unknown' ? 'unknown' : failure.outcome;
  const wakeAt = now + Math.max(retryAfter, settingsOf(operation).backoff(entry.attempts));
  const isLast = isFinal || failure.outcome === 'refused' || wakeAt >= (entry.retryUntil ?? 0);
  if (isLast || hasNoAttemptLeft(operation)) return giveUp(operation, outcome, error, now);
  return { state: 'waiting', outcome, error, wakeAt, failingSince: entry.failingSince ?? now };
}

/** The change for an attempt that an earlier owner began and never reported on. */
export function resumeAttempt(operation: Operation, now: number): Partial<Entry> {
  const { attempts, retryUntil = 0, failingSince = now } = operation.entry;
  const outcome = isLocal(operation) ? 'not-run' : 'unknown';
  if (hasNoAttemptLeft(operation) || (attempts >= MOST_CRASHES && now >= retryUntil)) {
    return giveUp(operation, outcome, INTERRUPTED, now);
  }
  return { state: 'waiting', outcome, error: INTERRUPTED, failingSince };
}

/** The change for something still open when its saga turns back or ends. */
export function dropEntry(entry: Entry, now: number): Partial<Entry> {
  return { state: entry.error ? 'failed' : 'abandoned', wakeAt: undefined, endedAt: now };
}

function hasNoAttemptLeft(operation: Operation): boolean {
  const { attempts = Infinity } = settingsOf(operation);
  return !operation.undoes && operation.entry.attempts >= attempts;
}

function giveUp(
  operation: Operation,
  outcome: Outcome,
  error: StoredError,
  now: number,
): Partial<Entry> {
  return { state: operation.undoes ? 'stuck' : 'failed', outcome, error, endedAt: now };
}
