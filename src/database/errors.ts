import { TrysailError } from '../core/errors.js';

/**
 * A failure that Trysail itself reports. Errors in SQL come back as the driver's own objects, with
 * the SQLSTATE in `code`.
 */
export class DatabaseError extends TrysailError {
  override name = 'DatabaseError';
}

/**
 * Why a transaction failed through no fault of its own. After `'commit-unknown'` it may have
 * committed, or may yet: lock the same rows again and look. After the others it did not.
 */
export type TransientFailure = 'conflict' | 'lock-timeout' | 'outage' | 'commit-unknown';

const TRANSIENT = new Map<unknown, TransientFailure>([
  ['40001', 'conflict'], // serialization_failure
  ['40P01', 'conflict'], // deadlock_detected
  ['55P03', 'lock-timeout'], // lock_not_available
  ['53100', 'outage'], // disk_full
  ['DATABASE_UNAVAILABLE', 'outage'],
  ['DATABASE_CLOSED', 'outage'],
  ['COMMIT_UNKNOWN', 'commit-unknown'],
  ['CONNECTION_LOST', 'commit-unknown'], // during a statement that commits by itself
]);
const DEEPEST_CAUSE = 5;

/** Sorts an error, or one that it wraps as ORMs do. `undefined` means that the work itself is at fault. */
export function transientFailureOf(error: unknown): TransientFailure | undefined {
  let link = error as { code?: unknown; cause?: unknown } | null | undefined;
  for (let depth = 0; link && depth <= DEEPEST_CAUSE; depth++) {
    const failure = TRANSIENT.get(link.code);
    if (failure) return failure;
    link = link.cause as typeof link;
  }
  return undefined;
}

/** Whether this is a deadlock, a serialization failure, a lock timeout, an outage or a lost commit reply. */
export function isTransient(error: unknown): boolean {
  return transientFailureOf(error) !== undefined;
}

/** The SQLSTATE of an error that the server raised, such as `'23505'`. */
export function sqlStateOf(error: unknown): string | undefined {
  const { code, severity } = (error ?? {}) as { code?: unknown; severity?: unknown };
  return typeof severity === 'string' && typeof code === 'string' ? code : undefined;
}
