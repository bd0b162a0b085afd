import { pruneAll } from '../../background/prune.js';
import { type Duration, parseDuration } from '../../core/duration.js';
import { UsageError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import { type Rule, readOptions } from '../../core/options.js';
import { isTransient } from '../../database/errors.js';
import type { Database, Queryable } from '../../database/types.js';
import { DATING_PERIOD, dateOfKey } from '../keys.js';
import { inSavepoint } from './savepoint.js';
import { barrierSchema } from './schema.js';
import { pruneExpired, pruneUnused } from './store.js';

/** The keys of one saga in 64, told by the last random byte of its nonce. */
const PRUNES = /^.{34}[048c]0/;

/** The rule for `retention`, which must leave a new step's key well clear of those that are pruned. */
export const retentionRule: Rule<number> = (value, label) => {
  const retention = parseDuration(value, label);
  if (retention >= 2 * DATING_PERIOD) return retention;
  throw new UsageError(`${label} must be at least 28 days, or false to keep keys for good.`);
};

/**
 * Now and then deletes a batch of expired keys, more than have been added meanwhile. It uses the caller's
 * transaction, as a barrier has nothing else: an ORM's leads to no pool.
 */
export async function pruneInPassing(tx: Queryable, key: string, logger: Logger): Promise<void> {
  if (!PRUNES.test(key) || dateOfKey(key) === undefined) return;
  try {
    await inSavepoint(tx, () => pruneExpired(tx));
  } catch (err) {
    if (!isTransient(err)) logger.warn({ err }, 'Expired barrier keys could not be deleted.');
  }
}

/**
 * Deletes barrier keys unused for `olderThan`, whatever their retention, and returns how many. Make
 * it longer than any saga lives. It is the only way to delete keys that did not come from a saga.
 */
export async function pruneBarriers(
  db: Database,
  options: { olderThan: Duration },
): Promise<number> {
  const { olderThan } = readOptions('pruneBarriers', options, { olderThan: parseDuration });
  await db.ensure(barrierSchema);
  return pruneAll(() => pruneUnused(db, olderThan));
}
