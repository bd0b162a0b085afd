import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { CamelCasePlugin, Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import {
  type Database,
  defineSchema,
  joinTransaction,
  openDatabase,
  statement,
  type TransactionHandle,
} from '../../src/database/index.js';
import { describeWith } from '../support/describe-with.js';
import { connectPrisma } from '../support/prisma.js';
import { usePostgres } from '../support/use-postgres.js';
import { ADD_NOTE, CREATE_NOTES, failureOf, notes } from './helpers.js';

interface Orm {
  /** Its handle that is not a transaction. */
  outside: TransactionHandle;
  transaction(work: (tx: TransactionHandle) => Promise<unknown>): Promise<unknown>;
  close(): Promise<unknown>;
}

const orms: Record<string, (url: string) => Promise<Orm>> = {
  async pg(connectionString) {
    const pool = new pg.Pool({ connectionString });
    async function transaction(work: (tx: TransactionHandle) => Promise<unknown>) {
      const client = await pool.connect();
      await client.query('begin');
      await work(client)
        .then(() => client.query('commit'))
        .finally(() => client.query('rollback').then(() => client.release()));
    }
    return { outside: pool, transaction, close: () => pool.end() };
  },
  async Drizzle(url) {
    const orm = drizzle(url);
    return {
      outside: orm,
      transaction: (work) => orm.transaction(work),
      close: () => orm.$client.end(),
    };
  },
  async Kysely(connectionString) {
    const dialect = new PostgresDialect({ pool: new pg.Pool({ connectionString }) });
    const orm = new Kysely({ dialect, plugins: [new CamelCasePlugin()] });
    return {
      outside: orm,
      transaction: (work) => orm.transaction().execute(work),
      close: () => orm.destroy(),
    };
  },
  async Knex(connection) {
    const orm = knex({ client: 'pg', connection, postProcessResponse: () => 'reshaped' });
    return {
      outside: orm,
      transaction: (work) => orm.transaction(work),
      close: () => orm.destroy(),
    };
  },
  async Prisma(url) {
    const orm = await connectPrisma(url);
    const transaction: Orm['transaction'] = (work) =>
      orm.$transaction(work, { maxWait: 60_000, timeout: 60_000 });
    return { outside: orm, transaction, close: () => orm.$disconnect() };
  },
};

describeWith('postgres', "joining an ORM's transaction", () => {
  const postgres = usePostgres();

  describe.each(Object.entries(orms))('%s', (_, connect) => {
    let db: Database;
    let orm: Orm;
    beforeAll(async () => {
      const url = await postgres.createDatabase();
      [db, orm] = await Promise.all([openDatabase(url), connect(url)]);
    });
    beforeEach(() => db.query(CREATE_NOTES).then(() => {}));
    afterAll(() => Promise.all([db.close(), orm.close()]));

    it('commits and rolls back with it', async () => {
      await orm.transaction(async (tx) => {
        await joinTransaction(tx).query(statement(ADD_NOTE), [1]);
        expect(await notes(db)).toEqual([]);
      });
      const failing = orm.transaction(async (tx) => {
        await joinTransaction(tx).query(ADD_NOTE, [2]);
        throw new Error('no');
      });
      await expect(failing).rejects.toThrow('no');
      expect(await notes(db)).toEqual([1]);
    });

    it('passes SQL, values and rows through unchanged', async () => {
      const sql = `select $2::text as some_text, $1::int + $1::int as sum, $3::text as nothing,
        '{"a":1}'::jsonb ? 'a' as has_key, $4::text as moment`;
      const [words, moment] = ["it's $1 ? \\ 😀", '2026-01-01T00:00:00.000Z'];
      await orm.transaction(async (tx) => {
        expect(await joinTransaction(tx).query(sql, [2, words, null, moment])).toEqual({
          rows: [{ some_text: words, sum: 4, nothing: null, has_key: true, moment }],
          rowCount: 1,
        });
      });
    });

    it('refuses its handle that is not a transaction', () => {
      expect(() => joinTransaction(orm.outside, 'publish')).toThrow(
        'publish needs an open transaction',
      );
    });

    it('writes nothing through a transaction that has ended', async () => {
      let kept!: TransactionHandle;
      await orm.transaction(async (tx) => void (kept = tx));
      await failureOf((async () => joinTransaction(kept).query(ADD_NOTE, [1]))());
      expect(await notes(db)).toEqual([]);
    });

    it('says what to do about missing tables', async () => {
      const schema = defineSchema('things', ['create table trysail.thing (id int)']);
      const write = () =>
        orm.transaction(async (handle) => {
          const tx = joinTransaction(handle);
          await tx.ensure(schema);
          await tx.query('insert into trysail.thing values (1)');
        });
      await expect(write()).rejects.toMatchObject({ code: 'MIGRATION_NEEDED' });
      await db.ensure(schema);
      await write();
    });
  });

  it('refuses a database, a pg client before BEGIN, and what is no handle at all', async () => {
    const client = new pg.Client(postgres.server.url);
    await client.connect();
    expect(() => joinTransaction(client)).toThrow("query('begin') first");
    await client.end();
    const db = await postgres.open();
    expect(() => joinTransaction(db)).toThrow('was given a database');
    expect(() => joinTransaction(undefined as never)).toThrow('was given undefined');
  });
});
