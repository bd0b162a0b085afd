import { Refusal } from '../../core/errors.js';
import { StepError } from '../errors.js';

const DEEPEST_CAUSE = 5;

/**
 * The failed step or refusal behind what a body threw, through `cause` and `Promise.any`. If there
 * is none, the body has a bug.
 */
export function deliberateFailure(error: unknown, depth = 0): StepError | Refusal | undefined {
  if (error instanceof StepError || error instanceof Refusal) return error;
  if (!(error instanceof Error) || depth >= DEEPEST_CAUSE) return undefined;
  if (!(error instanceof AggregateError)) return deliberateFailure(error.cause, depth + 1);
  const failures = error.errors.map((each) => deliberateFailure(each, depth + 1));
  return failures.includes(undefined) ? undefined : failures[0];
}
