import { UsageError } from '../../core/errors.js';
import { newPgPool } from '../pg.js';
import { TransactionView } from '../transaction.js';
import type { Transaction } from '../types.js';
import { type Config, send, TransactionClient } from './transaction-client.js';

/** The `tx` that each pool of `asPgPool` stands for. */
const dressed = new WeakMap<object, TransactionView>();

/** @internal The `tx` behind a pool of `asPgPool`, or behind one of its clients. */
export function transactionBehind(handle: object): TransactionView | undefined {
  return handle instanceof TransactionClient ? handle.current : dressed.get(handle);
}

/**
 * Dresses a `tx` as a `pg` Pool, for Drizzle, Kysely or Prisma. Their queries join the transaction,
 * their `transaction()` becomes a savepoint, and all of it is revoked with the `tx`.
 */
export function asPgPool<Pool = never>(tx: Transaction): Pool {
  if (!(tx instanceof TransactionView)) {
    throw new UsageError('asPgPool takes the tx of db.transaction() or of a handler.', {
      code: 'NOT_A_TRANSACTION',
    });
  }
  // A real pool, since ORMs tell one by its class. It never opens a connection.
  const pool = Object.assign(newPgPool(), {
    query: (config: Config, values?: unknown[]) => send(tx, config, values),
    connect: async () => new TransactionClient(tx),
    end: async () => {},
  });
  Object.defineProperty(pool, 'connectionString', { enumerable: true, get: takenForOptions });
  dressed.set(pool, tx);
  return pool as Pool;
}

/** A library that takes the pool for options would connect by itself, and write outside the transaction. */
function takenForOptions(): never {
  throw new UsageError(
    'The pool of asPgPool was read as connection options, so it could not join the transaction. Pass it where a Pool is taken, and check that only one copy of pg is installed.',
    { code: 'NOT_A_TRANSACTION' },
  );
}
