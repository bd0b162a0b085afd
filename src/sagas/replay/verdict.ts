import { Refusal } from '../../core/errors.js';
import { fieldOf, isInstance } from '../../core/thrown.js';
import { StepError } from '../errors.js';

const DEEPEST_CAUSE = 5;

/**
 * The failed step or refusal behind what a body threw, through `cause` and `Promise.any`. If there
 * is none, the body has a bug.
 */
export function deliberateFailure(error: unknown, depth = 0): StepError | Refusal | undefined {
  if (isInstance(error, StepError) || isInstance(error, Refusal)) return error;
  if (!isInstance(error, Error) || depth >= DEEPEST_CAUSE) return undefined;
  const listed = isInstance(error, AggregateError) && fieldOf(error, 'errors');
  if (!Array.isArray(listed)) return deliberateFailure(fieldOf(error, 'cause'), depth + 1);
  const failures = listed.map((each) => deliberateFailure(each, depth + 1));
  return failures.includes(undefined) ? undefined : failures[0];
}
