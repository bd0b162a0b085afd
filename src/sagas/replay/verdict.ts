import { Refusal } from '../../core/errors.js';
import { show } from '../../core/show.js';
import type { StoredError } from '../../core/stored-error.js';
import { fieldOf, isInstance } from '../../core/thrown.js';
import { StepError } from '../errors.js';
import type { Entry } from './history.js';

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

/** The code of the problem that a compensated saga has if it is left in doubt. */
export const STEP_IN_DOUBT = 'STEP_IN_DOUBT';

/** Names a step that may have run and has no undo, so that compensating may have left its effect. */
export function doubtLeftBy(entries: readonly Entry[]): StoredError | undefined {
  const entry = entries.find(
    (it) => it.kind === 'step' && it.outcome === 'unknown' && !it.undoable,
  );
  if (!entry) return undefined;
  const { name: step, error: cause } = entry;
  const message = `The step ${show(step)} may have run, and has no undo.`;
  return { name: 'Error', code: STEP_IN_DOUBT, message, step, cause };
}
