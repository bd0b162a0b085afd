import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { followWith } from '../../src/database/handover.js';
import { type Database, openDatabase } from '../../src/database/index.js';
import { backgroundOf, foregroundOf } from '../../src/database/shares.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { failureOf, latch } from './helpers.js';

/** A part with a backlog of transactions, each of which stays open until it is told to end. */
function busy(part: Database, backlog: number) {
  const open: (() => void)[] = [];
  let draining = false;
  const hold = () => new Promise<void>((end) => (draining ? end() : open.push(end)));
  void Promise.allSettled(Array.from({ length: backlog }, () => part.transaction(hold)));
  onTestFinished(() => {
    draining = true;
    for (const end of open) end();
  });
  return { running: () => open.length, endOne: () => open.shift()?.() };
}

it('refuses db inside a background transaction on the embedded engine, which would wait for ever', async () => {
  const db = await openDatabase({ memory: true });
  onTestFinished(() => db.close());
  const part = backgroundOf(db);
  const nested = part.transaction(() => part.transaction(() => {}));
  expect((await failureOf(nested)).code).toBe('EMBEDDED_REENTRY');
  expect(await part.transaction(() => 'free')).toBe('free');
});

describeWith('postgres', 'the allowance of a pool', () => {
  const postgres = usePostgres();

  it('gives a lone part eight of ten connections, a request the ninth, and queries the last', async () => {
    const db = await postgres.open();
    const part = busy(backgroundOf(db), 20);
    await expect.poll(part.running).toBe(8);
    const requests = busy(foregroundOf(db), 5);
    await expect.poll(requests.running).toBe(1);
    expect((await db.query('select')).rowCount).toBe(1);
    expect([part.running(), requests.running(), db.stats().waiting]).toEqual([8, 1, 16]);
  });

  it('passes what comes free to the part that holds the fewest, however long the queue of another', async () => {
    const db = await postgres.open();
    const first = busy(backgroundOf(db), 100);
    await expect.poll(first.running).toBe(8);
    const second = busy(backgroundOf(db), 100);
    for (const expected of [1, 2, 3, 4]) {
      first.endOne();
      await expect.poll(second.running).toBe(expected);
    }
    first.endOne();
    await expect.poll(first.running).toBe(4);
    expect(second.running()).toBe(4);
  });

  it('keeps slow parts to half of the pool while there are requests, and lends the rest to quick ones', async () => {
    const clock = manualClock();
    const db = await postgres.open({ clock, connectTimeout: '1d' });
    const slow = busy(backgroundOf(db), 100);
    await expect.poll(slow.running).toBe(8);
    await clock.advance('7s');
    await db.query('select');
    for (let ended = 0; ended < 8; ended++) slow.endOne();
    await expect.poll(() => [slow.running(), db.stats().waiting]).toEqual([5, 87]);

    const quick = busy(backgroundOf(db), 3);
    await expect.poll(quick.running).toBe(3);
    const requests = busy(foregroundOf(db), 4);
    for (let ended = 0; ended < 3; ended++) quick.endOne();
    await expect.poll(requests.running).toBe(4);
    for (let ended = 0; ended < 4; ended++) requests.endOne();

    await clock.advance('1m');
    slow.endOne();
    await expect.poll(slow.running).toBe(8);
  });

  it('gives requests what background parts hold beyond half, however many those are', async () => {
    const db = await postgres.open({ clock: manualClock() });
    const parts = Array.from({ length: 8 }, () => busy(backgroundOf(db), 1));
    await expect.poll(() => parts.every((part) => part.running() === 1)).toBe(true);
    busy(backgroundOf(db), 10);
    const requests = busy(foregroundOf(db), 10);
    for (const part of parts.slice(0, 3)) part.endOne();
    await expect.poll(requests.running).toBe(4);
  });

  it('lets a part pass its connection from one transaction to the next only while they are quick', async () => {
    const clock = manualClock();
    const part = backgroundOf(await postgres.open({ clock, connectTimeout: '1d' }));
    const lengths = [300, 300, 300, 7000, 300];
    const followed: number[] = [];
    const run = async (index: number): Promise<void> => {
      let next: Promise<void> | undefined;
      await part.transaction(async (tx) => {
        await clock.advance(lengths[index] ?? 0);
        if (index < 4) followWith(tx, () => (followed.push(index), (next = run(index + 1))));
      });
      await next;
    };
    await run(0);
    expect(followed).toEqual([0, 1, 2]);
  });

  it('serves parts in rotation when they outnumber its connections', async () => {
    const db = await postgres.open({ maxConnections: 3 });
    let order = '';
    const work = ['a', 'b', 'c'].flatMap((name) => {
      const part = backgroundOf(db);
      return [1, 2, 3].map(() => part.transaction(() => (order += name)));
    });
    await Promise.all(work);
    expect(order).toBe('aabcabcbc');
  });

  it.each([1, 2, 3, 4, 10])(
    'lets every handler query through a pool of %i',
    async (maxConnections) => {
      const db = await postgres.open({ maxConnections, acquireTimeout: '5s' });
      const query = async () => (await db.query('select')).rowCount;
      const request = () => foregroundOf(db).transaction(query);
      const parts = [backgroundOf(db), backgroundOf(db)];
      const work = Array.from({ length: 20 }, () => [
        request(),
        ...parts.flatMap((part) => [part.transaction(query), part.transaction(request)]),
      ]).flat();
      expect(await Promise.all(work)).toEqual(work.map(() => 1));
    },
  );

  it('is one for all the databases that are opened on a pool', async () => {
    const pool = new pg.Pool({ connectionString: await postgres.createDatabase(), max: 4 });
    onTestFinished(() => pool.end());
    const [one, other] = [await openDatabase(pool), await openDatabase(pool)];
    onTestFinished(() => one.close().then(() => other.close()));
    await expect.poll(busy(backgroundOf(one), 2).running).toBe(2);
    const late = busy(backgroundOf(other), 2);
    await other.query('select');
    expect([late.running(), other.stats().waiting]).toEqual([0, 2]);
  });

  it('is waited for without a time limit, until the signal', async () => {
    const clock = manualClock();
    const db = await postgres.open({ clock, maxConnections: 3, connectTimeout: '1d' });
    const holder = busy(backgroundOf(db), 1);
    await expect.poll(holder.running).toBe(1);
    const stopping = new AbortController();
    const part = backgroundOf(db);
    const abandoned = failureOf(part.transaction(() => 'ran', { signal: stopping.signal }));
    const waiting = part.transaction(() => 'ran', { timeout: '1s' });
    await clock.advance('1h');
    stopping.abort('stopped');
    expect(await abandoned).toBe('stopped');
    holder.endOne();
    expect(await waiting).toBe('ran');
  });

  it('gets back the connections of transactions that fail in any way', async () => {
    const db = await postgres.open({ maxConnections: 3 });
    const part = backgroundOf(db);
    await failureOf(part.transaction((tx) => tx.query('select 1 / 0')));
    await failureOf(part.transaction((tx) => tx.query('select pg_sleep(60)'), { timeout: '50ms' }));
    await failureOf(part.transaction((tx) => (tx.abort('no'), latch().opened)));
    expect(await part.transaction(() => 'ran')).toBe('ran');
  });
});
