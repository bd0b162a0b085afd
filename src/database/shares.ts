import { PooledDatabase } from './database.js';
import type { Purpose } from './pools.js';
import type { Database } from './types.js';

const shareOf = (db: Database, purpose: Purpose): Database =>
  db instanceof PooledDatabase ? db.share(purpose) : db;

/**
 * `db` for leases, acknowledgements, polls and reports, on connections that users' work never holds.
 * What keeps all of them busy while other upkeep waits is cancelled, so it must be safe to try again.
 */
export const upkeepOf = (db: Database): Database => shareOf(db, 'upkeep');

/**
 * `db` for one background part's transactions, which wait for their share of the pool's `Allowance`
 * before their time starts to count. Its `stats().maxConnections` is the most that can run at once.
 */
export const backgroundOf = (db: Database): Database => shareOf(db, 'background');

/** `backgroundOf` for transactions that a caller is waiting for, which may use the room left for requests. */
export const foregroundOf = (db: Database): Database => shareOf(db, 'foreground');

/** How long work on `db` may wait for a connection, if there has been a queue for one in the last `lately` ms. Otherwise 0. */
export const poolWaitOf = (db: Database, lately: number): number =>
  db instanceof PooledDatabase ? db.poolWait(lately) : 0;
