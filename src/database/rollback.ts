import type { Outcome } from '../core/errors.js';
import { isTransient, sqlStateOf } from './errors.js';

/** Data exceptions and constraint violations: the database's way of saying no. */
const DATABASE_REFUSAL = /^2[23]/;

/** The outcome of work whose transaction was rolled back, and so is never in doubt. */
export function outcomeOfRollback(error: unknown, outcome: Outcome): Outcome {
  const isRefused = outcome === 'refused' || DATABASE_REFUSAL.test(sqlStateOf(error) ?? '');
  return isRefused && !isTransient(error) ? 'refused' : 'not-run';
}
