import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import type { TransactionHandle } from 'trysail/database';
import { defineStream } from 'trysail/events';
import { memoryBroker } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { connectPrisma } from '../support/prisma.js';
import { usePostgres } from '../support/use-postgres.js';
import { closing, listen, notes, relayFor } from './support.js';

type Work = (tx: TransactionHandle) => Promise<unknown>;

const stream = defineStream(notes.name, notes.types);

const transactions: Record<string, (work: Work, pool: pg.Pool, url: string) => Promise<unknown>> = {
  async pg(work, pool) {
    const client = await pool.connect();
    try {
      await client.query('begin');
      await work(client);
      await client.query('commit');
    } finally {
      client.release(true);
    }
  },
  Drizzle: (work, pool) => drizzle(pool).transaction(work),
  Kysely: (work, pool) =>
    new Kysely({ dialect: new PostgresDialect({ pool }) }).transaction().execute(work),
  Knex(work, _pool, connection) {
    const orm = knex({ client: 'pg', connection });
    return orm.transaction(work).finally(() => orm.destroy());
  },
  async Prisma(work, _pool, url) {
    const orm = await connectPrisma(url);
    return orm
      .$transaction(work, { maxWait: 60_000, timeout: 60_000 })
      .finally(() => orm.$disconnect());
  },
};

describeWith('postgres', "publish in an ORM's transaction", () => {
  const postgres = usePostgres();

  test.each(Object.entries(transactions))(
    '%s: sends what commits, and nothing else',
    async (_, transact) => {
      const url = await postgres.createDatabase();
      const pool = new pg.Pool({ connectionString: url });
      onTestFinished(() => pool.end());
      const db = await postgres.open({ url });
      const broker = await closing(memoryBroker({ duplicate: 0, reorder: 0 }));
      const listener = await listen(broker, stream.name);
      await relayFor({ db, broker });

      const key = "it's $1 ? 🙂";
      const event = (data: unknown) => ({ key, type: 'noted' as const, data });
      const abandoned: Work = (tx) =>
        stream.publish(tx, event('lost')).then(() => Promise.reject(new Error('no')));
      await expect(transact(abandoned, pool, url)).rejects.toThrow('no');
      const payloads = ['2026-01-01T00:00:00.000Z', { text: '\0 \\ ?' }, undefined];
      const kept: Work = async (tx) => {
        for (const data of payloads) await stream.publish(tx, event(data));
        await stream.publishMany(tx, payloads.map(event));
      };
      await transact(kept, pool, url);

      const expected = [...payloads, ...payloads].map((data, index) => ({
        key,
        sequence: index + 1,
        data,
      }));
      await expect.poll(listener.envelopes).toMatchObject(expected);
    },
  );
});
