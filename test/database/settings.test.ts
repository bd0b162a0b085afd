import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import {
  type Database,
  defineSchema,
  openDatabase,
  transientFailureOf,
} from '../../src/database/index.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce } from '../support/postgres.js';
import { throughPooler, usePostgres } from '../support/use-postgres.js';
import {
  ADD_NOTE,
  CREATE_NOTES,
  failureOf,
  notes,
  quietLogger,
  replaceParsers,
  sessions,
} from './helpers.js';

const counters = defineSchema('counters', [
  'create table trysail.counter (id int primary key, n int); insert into trysail.counter values (1, 0)',
]);
const COUNT_UP = 'update trysail.counter set n = n + 1 returning n';

describeWith('postgres', 'a server that is set up another way', () => {
  const postgres = usePostgres();

  async function openWith(options: string): Promise<Database> {
    const url = `${await postgres.createDatabase()}?options=${encodeURIComponent(options)}`;
    const db = await postgres.open({ url });
    await db.ensure(counters);
    return db;
  }

  it("runs Trysail's statements read committed, and the user's as they have asked", async () => {
    const db = await openWith('-c default_transaction_isolation=serializable');
    const { waiting } = await db.transaction(async (tx) => {
      await tx.query(COUNT_UP);
      const second = db.query(COUNT_UP);
      await expect.poll(() => sessions(db, `wait_event_type = 'Lock'`)).toBe(1);
      return { waiting: second };
    });
    expect((await waiting).rows).toEqual([{ n: 2 }]);
    expect((await db.query('show transaction_isolation')).rows).toEqual([
      { transaction_isolation: 'serializable' },
    ]);
  });

  it("syncs a commit that holds Trysail's rows, and no other", async () => {
    const db = await openWith('-c synchronous_commit=off');
    const mode = `current_setting('synchronous_commit') as mode`;
    const seen = [
      await db.query(`${COUNT_UP}, ${mode}`),
      await db.transaction((tx) => tx.query(COUNT_UP).then(() => tx.query(`select ${mode}`))),
      await db.transaction((tx) => tx.query(`select ${mode}`)),
      await db.query(`select ${mode}`),
    ];
    expect(seen.map(({ rows }) => rows[0]?.mode)).toEqual(['on', 'on', 'off', 'off']);
  });

  it('keeps its own sessions from an idle_session_timeout, and leaves those of a borrowed pool', async () => {
    const url = `${await postgres.createDatabase()}?options=-c%20idle_session_timeout%3D500`;
    const own = await postgres.open({ url });
    const pool = new pg.Pool({ connectionString: url });
    const borrowed = await openDatabase(pool, { logger: quietLogger() });
    onTestFinished(() => borrowed.close().then(() => pool.end()));
    await expect.poll(() => borrowed.stats().disconnections).toBe(1);
    expect(own.stats().disconnections).toBe(0);

    // The session ends while this process is busy, so the next query is written to a closed one.
    await borrowed.query('select');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
    expect(transientFailureOf(await failureOf(borrowed.query('select')))).toBe('outage');
  });

  it("reads its own rows as pg does by default, and the user's with the user's parsers", async () => {
    const db = await openWith('-c bytea_output=escape -c timezone=Asia/Kolkata');
    const columns = `true as a, 7::int2 as b, -7 as c, 7::int8 as d, 1.5::float8 as e, 1.50 as f,
      '{"a":[1]}'::json as g, '"a"'::jsonb as h, '\\x005c5c27c8'::bytea as i, gen.id as j,
      '2026-03-04 05:06:07.089123Z'::timestamptz as k, '275760-09-12Z'::timestamptz as l,
      'infinity'::timestamptz as m, array['a', '', 'NULL', null, 'b "c", {d}\\'] as n,
      array[1, null] as o, '{}'::int8[] as p, array['{"a":"b"}'::jsonb] as q, 'a'::name as r
      from (select '00000000-0000-0000-0000-000000000000'::uuid as id) as gen`;
    const { rows: usual } = await db.query(`select ${columns}`);
    replaceParsers(() => 'parsed by the user');
    expect((await db.query(`select ${columns}, trysail.counter`)).rows).toEqual(usual);
    const { rows } = await db.transaction((tx) => tx.query(`select ${columns}`));
    expect(new Set(Object.values(rows[0] ?? {}))).toEqual(new Set(['parsed by the user']));
  });

  async function setReadOnly(value: 'on' | 'off'): Promise<void> {
    const { url } = postgres.server;
    await queryOnce(url, `alter system set default_transaction_read_only = ${value}`);
    await queryOnce(url, 'select pg_reload_conf()');
    await expect
      .poll(() => queryOnce(url, 'show transaction_read_only'))
      .toEqual([{ transaction_read_only: value }]);
  }

  async function outlastsReadOnly(route: (url: string) => Promise<string>): Promise<number[]> {
    const url = await route(await postgres.createDatabase());
    await queryOnce(url, CREATE_NOTES);
    const writes = [
      (db: Database) => db.query(ADD_NOTE, [1]),
      (db: Database) => db.transaction((tx) => tx.query(ADD_NOTE, [1])),
      (db: Database) => db.transaction((tx) => tx.queue(ADD_NOTE, [1])),
    ];
    const opened = await Promise.all(
      writes.map(async (write) => ({ write, db: await postgres.open({ url }) })),
    );
    onTestFinished(() => setReadOnly('off'));
    await setReadOnly('on');
    for (const { write, db } of opened) {
      expect(await failureOf(write(db))).toMatchObject({ code: 'DATABASE_UNAVAILABLE' });
      // A new connection looks the name up again, and so can find the new primary.
      expect(db.stats().connections).toBe(0);
    }
    await setReadOnly('off');
    const { db } = opened[0] as { db: Database };
    await db.query(ADD_NOTE, [2]);
    return notes(db);
  }

  it('takes a primary made read-only by a reload for an outage', async () => {
    expect(await outlastsReadOnly(async (url) => url)).toEqual([2]);
  });

  describeWith('pgbouncer', 'behind a pooler', () => {
    it('takes it for one too', async () => {
      expect(await outlastsReadOnly(throughPooler)).toEqual([2]);
    });
  });
});
