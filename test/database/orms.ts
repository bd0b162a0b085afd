import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { CamelCasePlugin, Kysely, PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import { DataSource } from 'typeorm';
import type { TransactionHandle } from '../../src/database/index.js';
import { connectPrisma } from '../support/prisma.js';

export interface Orm {
  /** Its handle that is not a transaction. */
  outside: TransactionHandle;
  /** Runs SQL in its own way, on its pool. */
  query(text: string): Promise<unknown>;
  transaction(work: (tx: TransactionHandle) => Promise<unknown>): Promise<unknown>;
  close(): Promise<unknown>;
}

type Library = 'pg' | 'Drizzle' | 'Kysely' | 'Knex' | 'Prisma' | 'TypeORM';

const ignore = () => {};

/** Tests end its sessions, and `pg` reports that as an event too. */
const poolOf = (options: pg.PoolConfig) =>
  new pg.Pool(options).on('error', ignore).on('connect', (client) => client.on('error', ignore));

/** Each real library, on a pool with these options. */
export const orms: Record<Library, (options: pg.PoolConfig) => Promise<Orm>> = {
  async pg(options) {
    const pool = poolOf(options);
    async function transaction(work: (tx: TransactionHandle) => Promise<unknown>) {
      const client = await pool.connect();
      await client.query('begin');
      await work(client)
        .then(() => client.query('commit'))
        .finally(() => client.query('rollback').then(() => client.release()));
    }
    return {
      outside: pool,
      query: (text) => pool.query(text),
      transaction,
      close: () => pool.end(),
    };
  },
  async Drizzle(options) {
    const orm = drizzle(poolOf(options));
    return {
      outside: orm,
      query: async (text) => orm.execute(text),
      transaction: (work) => orm.transaction(work),
      close: () => orm.$client.end(),
    };
  },
  async Kysely(options) {
    const dialect = new PostgresDialect({ pool: poolOf(options) });
    const orm = new Kysely({ dialect, plugins: [new CamelCasePlugin()] });
    return {
      outside: orm,
      query: (text) => sql.raw(text).execute(orm),
      transaction: (work) => orm.transaction().execute(work),
      close: () => orm.destroy(),
    };
  },
  async Knex(options) {
    const orm = knex({
      client: 'pg',
      connection: options as object,
      pool: { min: 0, max: options.max ?? 10 },
      postProcessResponse: () => 'reshaped',
    });
    return {
      outside: orm,
      query: async (text) => orm.raw(text),
      transaction: (work) => orm.transaction(work),
      close: () => orm.destroy(),
    };
  },
  async Prisma(options) {
    const pool = poolOf(options);
    const orm = await connectPrisma(pool);
    return {
      outside: orm,
      query: async (text) => orm.$queryRawUnsafe(text),
      transaction: (work) => orm.$transaction(work, { maxWait: 60_000, timeout: 60_000 }),
      close: () => orm.$disconnect().then(() => pool.end()),
    };
  },
  async TypeORM(extra) {
    const orm = await new DataSource({ type: 'postgres', extra }).initialize();
    return {
      outside: orm,
      query: (text) => orm.query(text),
      transaction: (work) => orm.transaction(work),
      close: () => orm.destroy(),
    };
  },
};
