import { inBackground } from '../../background/task.js';
import { type Environment } from '../../core/environment.js';
import type { Database } from '../../database/types.js';
import type { IdempotencyStore } from '../store.js';
import { pruneIdempotencyKeys } from './operator.js';
import { keysIn } from './queries.js';
import { idempotencySchema } from './schema.js';

/** Idempotency keys in a database. */
export interface DatabaseStore extends IdempotencyStore {
  readonly database: Database;
  /** Makes sure of the table, and prunes it now and then. Called before each claim. */
  prepare(): Promise<void>;
}

const PRUNE_EVERY = 60_000;

/** Middleware has no `close`, so pruning rides on requests and needs no loop. */
export function databaseStore(database: Database, { clock, logger }: Environment): DatabaseStore {
  const keys = keysIn(database);
  let pruneAt = clock.now();

  const prune = async (): Promise<void> => {
    pruneAt = Infinity;
    try {
      await pruneIdempotencyKeys(database);
    } catch (err) {
      logger.warn(
        { err },
        'Expired idempotency keys could not be deleted. This will be tried again.',
      );
    }
    pruneAt = clock.now() + PRUNE_EVERY;
  };
  const prepare = async (): Promise<void> => {
    await database.ensure(idempotencySchema);
    if (clock.now() >= pruneAt) void inBackground(prune);
  };

  return {
    ...keys,
    database,
    prepare,
    claim: (claim) => prepare().then(() => keys.claim(claim)),
    read: (id) => prepare().then(() => keys.read(id)),
  };
}
