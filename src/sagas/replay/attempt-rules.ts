import {
  type AttemptLimits,
  afterFailure,
  type FailedAttempt,
  INTERRUPTED,
  mayResume,
} from '../../background/attempts.js';
import type { Outcome } from '../../core/errors.js';
import type { StoredError } from '../../core/stored-error.js';
import type { StepSettings } from '../step-options.js';
import type { Entry } from './history.js';
import type { Operation } from './operation.js';

/** The change that gives a stuck entry a fresh time for retries. */
export const RETRIED: Partial<Entry> = {
  state: 'waiting',
  retryUntil: undefined,
  failingSince: undefined,
  endedAt: undefined,
};

/** How one attempt failed. */
export interface Failure extends FailedAttempt {
  error: StoredError;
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
  const { error } = failure;
  const { outcome, retryAt: wakeAt } = afterFailure(entry, failure, limitsOf(operation), now);
  if (wakeAt === undefined) return giveUp(operation, outcome, error, now);
  return { state: 'waiting', outcome, error, wakeAt, failingSince: entry.failingSince ?? now };
}

/** The change for an attempt that an earlier owner began and never reported on. */
export function resumeAttempt(operation: Operation, now: number): Partial<Entry> {
  const { failingSince = now } = operation.entry;
  const outcome = isLocal(operation) ? 'not-run' : 'unknown';
  if (!mayResume(operation.entry, limitsOf(operation), now)) {
    return giveUp(operation, outcome, INTERRUPTED, now);
  }
  return { state: 'waiting', outcome, error: INTERRUPTED, failingSince };
}

/** The change for something still open when its saga turns back or ends. */
export function dropEntry(entry: Entry, now: number): Partial<Entry> {
  return { state: entry.error ? 'failed' : 'abandoned', wakeAt: undefined, endedAt: now };
}

/** An undo has no limit on its attempts. */
function limitsOf(operation: Operation): AttemptLimits {
  const settings = settingsOf(operation);
  return operation.undoes ? { backoff: settings.backoff } : settings;
}

function giveUp(
  operation: Operation,
  outcome: Outcome,
  error: StoredError,
  now: number,
): Partial<Entry> {
  return { state: operation.undoes ? 'stuck' : 'failed', outcome, error, endedAt: now };
}
