import pg from 'pg';
import {
  asPgPool,
  type Database,
  joinTransaction,
  openDatabase,
  statement,
} from 'trysail/database';

type Result = { rows: Record<string, unknown>[] };
type Run = (sql: string, values?: number[]) => Promise<Result>;

export interface Contender {
  run: Run;
  operations: Record<string, (id: number) => Promise<unknown>>;
  close(): Promise<unknown>;
}

const READ = 'select $1::int as id, count(*) from note where id = $1';
const WRITE = 'insert into note values ($1)';

async function checked(id: number, result: Promise<Result>): Promise<void> {
  if ((await result).rows[0]?.id !== id) throw new Error('A read returned the wrong row.');
}

function trysail(db: Database, prepare: typeof statement | typeof String): Contender {
  const [read, write] = [prepare(READ), prepare(WRITE)];
  return {
    run: (sql) => db.query(sql),
    operations: {
      read: (id) => checked(id, db.query(read, [id])),
      write: (id) => db.transaction((tx) => tx.query(write, [id])),
      'ten writes': (id) =>
        db.transaction((tx) => {
          for (let row = 0; row < 10; row++) tx.queue(write, [id + row]);
        }),
    },
    close: () => db.close(),
  };
}

function bare(
  run: Run,
  transaction: (work: (run: Run) => Promise<unknown>) => Promise<unknown>,
  close: () => Promise<unknown>,
): Contender {
  const operations: Contender['operations'] = {
    read: (id) => checked(id, run(READ, [id])),
    write: (id) => transaction((inside) => inside(WRITE, [id])),
    'ten writes': (id) =>
      transaction(async (inside) => {
        for (let row = 0; row < 10; row++) await inside(WRITE, [id + row]);
      }),
  };
  return { run, operations, close };
}

async function inTransaction(
  pool: pg.Pool,
  work: (client: pg.PoolClient) => Promise<unknown>,
): Promise<void> {
  const client = await pool.connect();
  await client.query('begin');
  await work(client);
  await client.query('commit');
  client.release();
}

/** One insert in an ORM's transaction: through `joinTransaction`, and as the ORM's own raw SQL. */
function orm<Tx extends Parameters<typeof joinTransaction>[0]>(
  pool: pg.Pool,
  transaction: (work: (tx: Tx) => Promise<unknown>) => Promise<unknown>,
  own: (tx: Tx, id: number) => Promise<unknown>,
  close: () => Promise<unknown> = () => pool.end(),
): Contender {
  const operations: Contender['operations'] = {
    joined: (id) => transaction((tx) => joinTransaction(tx).query(WRITE, [id])),
    own: (id) => transaction((tx) => own(tx, id)),
  };
  return { run: (sql) => pool.query(sql), operations, close };
}

async function onTx(
  url: string,
  write: (pool: pg.Pool, id: number) => Promise<unknown>,
): Promise<Contender> {
  const db = await openDatabase(url);
  const operations = { write: (id: number) => db.transaction((tx) => write(asPgPool(tx), id)) };
  return { ...trysail(db, String), operations };
}

const poolFor = (connectionString: string): pg.Pool => new pg.Pool({ connectionString });

export const contenders: Record<string, (url: string) => Promise<Contender>> = {
  Trysail: async (url) => trysail(await openDatabase(url), statement),
  'Trysail, not prepared': async (url) => trysail(await openDatabase(url), String),
  'Trysail embedded': async () => trysail(await openDatabase({ memory: true }), statement),
  async pg(url) {
    const pool = poolFor(url);
    return bare(
      (sql, values) => pool.query(sql, values),
      (work) => inTransaction(pool, (client) => work((sql, values) => client.query(sql, values))),
      () => pool.end(),
    );
  },
  async PGlite() {
    const db = await (await import('@electric-sql/pglite')).PGlite.create();
    return bare(
      (sql, values) => db.query(sql, values),
      (work) => db.transaction((tx) => work((sql, values) => tx.query(sql, values))),
      () => db.close(),
    );
  },
  async 'pg client'(url) {
    const pool = poolFor(url);
    return orm<pg.PoolClient>(
      pool,
      (work) => inTransaction(pool, work),
      (tx, id) => tx.query(WRITE, [id]),
    );
  },
  async Drizzle(url) {
    const [{ sql }, { drizzle }] = await Promise.all([
      import('drizzle-orm'),
      import('drizzle-orm/node-postgres'),
    ]);
    const db = drizzle(poolFor(url));
    return orm<Pick<typeof db, 'execute'>>(
      db.$client,
      (work) => db.transaction(work),
      (tx, id) => tx.execute(sql`insert into note values (${id})`),
    );
  },
  async Kysely(url) {
    const { Kysely, PostgresDialect, sql } = await import('kysely');
    const pool = poolFor(url);
    const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
    return orm<typeof db>(
      pool,
      (work) => db.transaction().execute(work),
      (tx, id) => sql`insert into note values (${id})`.execute(tx),
    );
  },
  async Knex(url) {
    const db = (await import('knex')).default({ client: 'pg', connection: url });
    const pool = poolFor(url);
    return orm<typeof db>(
      pool,
      (work) => db.transaction(work),
      (tx, id) => tx.raw('insert into note values (?)', [id]),
      () => Promise.all([db.destroy(), pool.end()]),
    );
  },
  async Prisma(url) {
    const db = await (await import('../../test/support/prisma.js')).connectPrisma(url);
    const pool = poolFor(url);
    return orm<Pick<typeof db, '$queryRawUnsafe'>>(
      pool,
      (work) => db.$transaction(work),
      (tx, id) => tx.$queryRawUnsafe(WRITE, id),
      () => Promise.all([db.$disconnect(), pool.end()]),
    );
  },
  async 'Drizzle on a tx'(url) {
    const [{ sql }, { drizzle }] = await Promise.all([
      import('drizzle-orm'),
      import('drizzle-orm/node-postgres'),
    ]);
    return onTx(url, (pool, id) => drizzle(pool).execute(sql`insert into note values (${id})`));
  },
  async 'Kysely on a tx'(url) {
    const { Kysely, PostgresDialect, sql } = await import('kysely');
    return onTx(url, (pool, id) =>
      sql`insert into note values (${id})`.execute(
        new Kysely({ dialect: new PostgresDialect({ pool }) }),
      ),
    );
  },
};
