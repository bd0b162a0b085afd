import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { type Database, openDatabase, transientFailureOf } from '../../src/database/index.js';
import { upkeepOf } from '../../src/database/shares.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce } from '../support/postgres.js';
import { throughPooler, usePostgres } from '../support/use-postgres.js';
import {
  ADD_NOTE,
  CREATE_NOTES,
  failureOf,
  latch,
  notes,
  quietLogger,
  sessions,
} from './helpers.js';

/** Holds every connection of the pool, until the result is called. */
async function fillPool(db: Database): Promise<() => Promise<unknown>> {
  const end = latch();
  let begun = 0;
  const holders = Array.from({ length: db.stats().maxConnections }, () =>
    db.transaction((tx) => tx.query('select').then(() => (begun++, end.opened))),
  );
  await expect.poll(() => begun).toBe(holders.length);
  return () => (end.open(), Promise.all(holders));
}

it("shares the embedded engine's one connection", async () => {
  const db = await openDatabase({ memory: true });
  onTestFinished(() => db.close());
  await db.query(CREATE_NOTES);
  await upkeepOf(db).transaction((tx) => tx.query(ADD_NOTE, [1]));
  expect(await notes(db)).toEqual([1]);
});

describeWith('postgres', 'upkeep', () => {
  const postgres = usePostgres();

  it.each(['direct', 'behind PgBouncer'])('is served while the pool is full: %s', async (way) => {
    const direct = await postgres.createDatabase();
    const url = way === 'direct' ? direct : await throughPooler(direct);
    const db = await postgres.open({ url, maxConnections: 2 });
    const free = await fillPool(db);
    expect((await upkeepOf(db).query('select')).rowCount).toBe(1);
    expect(await upkeepOf(db).transaction((tx) => tx.database === db)).toBe(true);
    await free();
  });

  it("has the set-up of a user's pool, and does not outlive close", async () => {
    const url = await postgres.createDatabase();
    const onConnect = (client: pg.ClientBase) => client.query(`set app.first = 'hook'`);
    const pool = new pg.Pool({ connectionString: url, max: 1, onConnect, pipeline: true });
    pool.on('connect', (client) => void client.query(`set app.second = 'listener'`));
    onTestFinished(() => pool.end());
    const db = await openDatabase(pool);
    const upkeep = upkeepOf(db);
    const settings = `select current_setting('app.first') || ' ' || current_setting('app.second') as both`;
    expect((await upkeep.query(settings)).rows).toEqual([{ both: 'hook listener' }]);
    await db.close();
    expect((await failureOf(upkeep.query('select'))).code).toBe('DATABASE_CLOSED');
    await expect.poll(() => sessions(pool as never, 'true')).toBe(0);
  });

  it('keeps no process alive', async () => {
    const script = new URL('scripts/upkeep-user.ts', import.meta.url);
    const child = startChild(script, { args: [await postgres.createDatabase()] });
    onTestFinished(() => child.stop());
    expect(await child.exited).toMatchObject({ code: 0 });
  });

  it('is cancelled when it waits for a lock and holds up other upkeep, and not before', async () => {
    const clock = manualClock();
    const db = await postgres.open({ clock, connectTimeout: '1h' });
    const upkeep = upkeepOf(db);
    await db.query(CREATE_NOTES);
    await db.transaction(async (tx) => {
      await tx.query('lock note');
      const { maxConnections } = upkeep.stats();
      const stuck = Array.from({ length: maxConnections }, () => failureOf(notes(upkeep)));
      const blocked = () => sessions(db, `wait_event_type = 'Lock'`);
      await expect.poll(blocked).toBe(maxConnections);
      await clock.advance('1m');
      expect(await blocked()).toBe(maxConnections);

      const renewal = upkeep.query('select');
      await clock.advance('2s');
      expect((await renewal).rowCount).toBe(1);
      for (const error of await Promise.all(stuck)) {
        expect(transientFailureOf(error)).toBe('commit-unknown');
      }
      await expect.poll(blocked).toBe(0);
    });
  });

  it('uses the pool, and says so, when the server has no connection to spare', async () => {
    const url = new URL(await postgres.createDatabase());
    await queryOnce(url.href, `create role frugal login password 'frugal' connection limit 1`);
    url.username = url.password = 'frugal';
    const logger = quietLogger();
    const db = await postgres.open({ url: url.href, maxConnections: 1, logger });
    for (let run = 0; run < 3; run++) expect((await upkeepOf(db).query('select')).rowCount).toBe(1);
    expect(logger.warn.mock.calls).toEqual([
      [expect.anything(), expect.stringMatching(/to spare/)],
    ]);
  });
});
