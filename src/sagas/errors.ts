import { type ErrorDetails, type Outcome, Refusal, TrysailError } from '../core/errors.js';
import { statusOf } from '../core/foreign-errors.js';
import { show } from '../core/show.js';
import { messageOf } from '../core/thrown.js';

/** An error as the database keeps it: enough to act on, and no request, headers or stack. */
export interface StoredError {
  name: string;
  message: string;
  code?: string | undefined;
  /** The HTTP status, if the error carried one. */
  status?: number | undefined;
  /** The step that it came from, if one did. */
  step?: string | undefined;
}

/** Reports on a whole saga, such as `'SAGA_COMPENSATED'`, `'SAGA_STUCK'` or `'SAGA_NOT_FOUND'`. */
export class SagaError extends TrysailError {
  override name = 'SagaError';
  readonly sagaId: string;
  /** The step at fault, if one was. */
  readonly step: string | undefined;

  constructor(sagaId: string, what: string, details: ErrorDetails & { step?: string | undefined }) {
    super(`Saga ${show(sagaId)} ${what}`, details);
    this.sagaId = sagaId;
    this.step = details.step;
  }
}

/**
 * What a saga's body gets from a step that failed for good, or a wait that timed out. Let it pass
 * to undo the saga, or catch it to take another way.
 */
export class StepError extends TrysailError {
  override name = 'StepError';
  /** The step's last error, rebuilt from the database on the first run as on a replay. */
  declare readonly cause: Error & StoredError;

  constructor(
    readonly step: string,
    outcome: Outcome,
    error: StoredError,
  ) {
    super(`Step ${show(step)} failed: ${error.message}`, {
      code: 'STEP_FAILED',
      outcome,
      cause: reviveError(error),
    });
  }
}

const LONGEST_TEXT = 1000;

/** Reduces anything that was thrown to what is kept of it. */
export function storeError(error: unknown, step?: string): StoredError {
  if (error instanceof StepError) return storeError(error.cause, error.step);
  const { name, code, message } = (error ?? {}) as Record<string, unknown>;
  const clipped = (text: unknown): string | undefined =>
    typeof text === 'string' && text !== '' ? text.slice(0, LONGEST_TEXT) : undefined;
  return {
    name: clipped(name) ?? 'Error',
    message: clipped(message) ?? clipped(messageOf(error)) ?? '',
    code: clipped(code),
    status: statusOf(error),
    step,
  };
}

function reviveError(stored: StoredError): Error {
  const error = stored.name === 'Refusal' ? new Refusal(stored.message) : new Error(stored.message);
  const known = Object.entries(stored).filter(([, value]) => value !== undefined);
  return Object.assign(error, Object.fromEntries(known));
}

export function compensatedError(id: string, cause: StoredError): SagaError {
  const when = cause.step === undefined ? '' : ` after step ${show(cause.step)} failed`;
  return new SagaError(id, `was undone${when}: ${cause.message}`, {
    code: 'SAGA_COMPENSATED',
    outcome: 'refused',
    cause: reviveError(cause),
    step: cause.step,
  });
}

export function stuckError(id: string, problem: StoredError): SagaError {
  return new SagaError(id, `is stuck, and waits for an operator: ${problem.message}`, {
    code: 'SAGA_STUCK',
    outcome: 'unknown',
    cause: reviveError(problem),
    step: problem.step,
  });
}

export function notFoundError(id: string): SagaError {
  return new SagaError(
    id,
    'does not exist. It was never started, its transaction did not commit, or its retention has passed.',
    { code: 'SAGA_NOT_FOUND', outcome: 'refused' },
  );
}
