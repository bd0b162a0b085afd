import { pruneOnUse } from '../../background/prune.js';
import type { Environment } from '../../core/environment.js';
import { foregroundOf, poolWaitOf, upkeepOf } from '../../database/shares.js';
import type { Database } from '../../database/types.js';
import type { IdempotencyStore } from '../store.js';
import { keysIn, PRUNE } from './queries.js';
import { idempotencySchema } from './schema.js';

/** Idempotency keys in a database. */
export interface DatabaseStore extends IdempotencyStore {
  /** For the transactions in which handlers run. */
  readonly database: Database;
  /** Makes sure of the table, and prunes it now and then. Called before each claim. */
  prepare(): Promise<void>;
  /** See `poolWaitOf`. */
  readonly poolWait: (lately: number) => number;
}

/** Middleware has no `close`, so pruning rides on requests and needs no loop. */
export function databaseStore(database: Database, { clock, logger }: Environment): DatabaseStore {
  const keys = keysIn(database);
  const leases = keysIn(upkeepOf(database));
  const foreground = foregroundOf(database);
  const prune = pruneOnUse({
    name: 'idempotency keys',
    prune: [() => database.query(PRUNE)],
    clock,
    logger,
  });
  const prepare = async (): Promise<void> => {
    await database.ensure(idempotencySchema);
    prune();
  };

  return {
    ...keys,
    renew: (claim) => leases.renew(claim),
    database: foreground,
    poolWait: (lately) => poolWaitOf(foreground, lately),
    prepare,
    claim: (claim) => prepare().then(() => keys.claim(claim)),
    read: (id) => prepare().then(() => keys.read(id)),
  };
}
