import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Database, openDatabase } from '../../src/database/index.js';
import type { Delivery } from '../../src/events/brokers/broker.js';
import {
  type PostgresBrokerOptions,
  postgresBroker,
} from '../../src/events/brokers/postgres/index.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce } from '../support/postgres.js';
import { usePostgres } from '../support/use-postgres.js';
import { closing, listen, recordingLogger, send } from './support.js';

const HOUR = 3_600_000;

const open = (db: Database, options?: PostgresBrokerOptions) =>
  closing(postgresBroker(db, { logger: recordingLogger(), ...options }));

describeWith('postgres', 'postgresBroker on a database that others use', () => {
  const postgres = usePostgres();

  async function begin(url: string): Promise<pg.Client> {
    const client = new pg.Client(url);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query('begin isolation level repeatable read; select pg_current_xact_id()');
    return client;
  }

  /** Watches a database, and tells how many buffers its polls read. */
  function metered(db: Database, alongside: () => Promise<unknown>) {
    const polls = new Map<string, readonly unknown[] | undefined>();
    const query = db.query.bind(db);
    const spy = vi
      .spyOn(Object.getPrototypeOf(db) as Database, 'query')
      .mockImplementation((sql, values) => {
        polls.set(typeof sql === 'string' ? sql : sql.text, values);
        return query(sql, values);
      });
    onTestFinished(() => spy.mockRestore());
    return async function buffers(): Promise<number> {
      polls.clear();
      spy.mockClear();
      await vi.waitUntil(() => spy.mock.calls.length > 12, 30_000);
      await alongside();
      let total = 0;
      for (const [sql, values] of new Map(polls)) {
        const { rows } = await query<any>(`explain (analyze, buffers, format json) ${sql}`, values);
        const [{ Plan }] = rows[0]['QUERY PLAN'];
        total += Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
      }
      return total;
    };
  }

  describe('retention', () => {
    /** Waits until the broker has pruned a message that is newer than all so far. */
    async function outlive(broker: Awaited<ReturnType<typeof open>>): Promise<void> {
      await send(broker, 'clicks', 'brief');
      await expect.poll(() => broker.hasBeginning('clicks')).toBe(false);
    }

    test("of one service leaves another's stream alone, even one that it reads", async () => {
      const db = await postgres.open();
      const [keeper, hasty] = [
        await open(db, { retention: false }),
        await open(db, { retention: 50 }),
      ];
      await listen(hasty, 'orders', { group: 'hasty' });
      await send(keeper, 'orders', 'unread');
      await outlive(hasty);
      expect(await keeper.hasBeginning('orders')).toBe(true);
      await expect.poll((await listen(keeper, 'orders')).bodies).toEqual(['unread']);
    });

    test.for([
      [false, 50],
      [50, false],
      [undefined, 50],
      [50, undefined],
    ] as const)('is the longer of %s and %s, if both publish to a stream', async (retentions) => {
      const [db, logger] = [await postgres.open(), recordingLogger()];
      for (const retention of retentions) {
        const broker = await open(db, { retention, logger });
        await send(broker, 'orders', String(retention));
        await broker.close();
      }
      await outlive(await open(db, { retention: 50 }));
      const { bodies } = await listen(await open(db), 'orders');
      await expect.poll(bodies).toContain(String(retentions.find((one) => one !== 50)));
      expect(/has another retention/.test(logger.lines.join())).toBe(retentions[1] === 50);
    });

    test('is shortened by an update of the stream', async () => {
      const db = await postgres.open();
      await send(await open(db), 'orders', 'old');
      await db.query(`update trysail.broker_streams set retention = '1 millisecond'`);
      await outlive(await open(db, { retention: 50 }));
      expect(await (await open(db)).hasBeginning('orders')).toBe(false);
    });

    test('says which group had not read what it discarded', async () => {
      const logger = recordingLogger();
      const broker = await open(await postgres.open(), { retention: 50, logger });
      await listen(broker, 'orders', { group: 'slow', onMessages() {} });
      await send(broker, 'orders', 'one', 'two');
      await expect.poll(() => logger.lines.join()).toMatch(/discarded.*orders.*slow.*count: 2/s);
    });
  });

  test('polls as cheaply as ever after 40,000 messages behind a long transaction', async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    const broker = await open(db);
    const listener = await listen(broker, 'notes', { prefetch: 2000, ackTimeout: 3000 });
    await begin(url);
    const bodies = Array.from({ length: 40_000 }, (_, index) => String(index));
    await send(broker, 'notes', ...bodies);
    await expect.poll(() => broker.backlog('notes', 'listeners'), { interval: 200 }).toBe(0);
    expect(new Set(listener.bodies()).size).toBe(bodies.length);

    const idleCost = metered(db, () => broker.backlog('notes', 'listeners'));
    await expect.poll(idleCost).toBeLessThan(40);
    await queryOnce(url, 'analyze trysail.broker_deliveries');
    expect(await idleCost()).toBeLessThan(40);
  });

  test("polls, extends and acknowledges while users' work holds every connection", async () => {
    const url = await postgres.createDatabase();
    const [db, producer] = [await postgres.open({ url }), await open(await postgres.open({ url }))];
    const held: Delivery[] = [];
    await listen(await open(db), 'notes', { onMessages: (some) => void held.push(...some) });
    let finish = () => {};
    const finished = new Promise<void>((resolve) => (finish = resolve));
    onTestFinished(finish);
    let begun = 0;
    const { maxConnections } = db.stats();
    const work = Array.from({ length: maxConnections }, () =>
      db.transaction(() => (begun++, finished)),
    );
    await expect.poll(() => begun).toBe(maxConnections);

    await send(producer, 'notes', 'one');
    await expect.poll(() => held.length).toBe(1);
    const dueAt = async () =>
      JSON.stringify(await queryOnce(url, 'select due_at::text from trysail.broker_deliveries'));
    const first = await dueAt();
    held[0]?.extend?.();
    await expect.poll(dueAt).not.toBe(first);
    held[0]?.ack();
    await expect.poll(() => producer.backlog('notes', 'listeners')).toBe(0);
    finish();
    await Promise.all(work);
  });

  test('passes over no message whose commit is slow', async () => {
    const url = await postgres.createDatabase();
    const [db, clock] = [await postgres.open({ url }), manualClock()];
    const listener = await listen(await open(db, { clock }), 'notes');
    await db.query(`
      create function stall() returns trigger language plpgsql as
        'begin perform pg_advisory_xact_lock(7); return null; end';
      create constraint trigger stall after insert on trysail.broker_messages
        initially deferred for each row when (new.body = 'slow') execute function stall()`);
    const blocker = await begin(url);
    await blocker.query('select pg_advisory_xact_lock(7)');
    const producer = await open(db);
    const slow = send(producer, 'notes', 'slow');
    // Far too little of the subscriber's time passes for it to look at the whole queue again.
    const until = performance.now() + 2500;
    for (let index = 0; index < 4 || performance.now() < until; index++) {
      await clock.advance(index < 40 ? 1000 : 0);
      await send(producer, 'notes', `quick ${index}`);
      await expect.poll(listener.bodies, { interval: 100 }).toContain(`quick ${index}`);
    }
    await blocker.query('commit');
    await slow;
    await expect.poll(listener.bodies).toContain('slow');
  });

  test('finds a message that was made due in the past by hand', async () => {
    const [db, clock] = [await postgres.open(), manualClock()];
    const { bodies } = await listen(await open(db, { clock }), 'notes', { ackTimeout: HOUR });
    await db.query(`
      with stored as (
        insert into trysail.broker_messages (stream, body) values ('notes', 'late') returning position
      )
      insert into trysail.broker_deliveries (group_id, position, due_at) select 1, position, 'infinity' from stored`);
    for (let second = 0; second < 5; second++) {
      await clock.advance(1000);
      await expect.poll(() => clock.pendingTimers()).toBe(1);
    }
    await db.query(`update trysail.broker_deliveries set due_at = now() - interval '1 day'`);
    await expect.poll(() => clock.advance(5000).then(bodies)).toEqual(['late']);
  });

  test('makes a running group again if its row is deleted', async () => {
    const db = await postgres.open();
    const broker = await open(db);
    const listener = await listen(broker, 'notes');
    await db.query('delete from trysail.broker_groups');
    await send(broker, 'notes', 'after');
    await expect.poll(listener.bodies).toContain('after');
  });

  test('updates and deletes under a publication for all tables', async () => {
    const [db, logger] = [await postgres.open(), recordingLogger()];
    await db.query('create publication everything for all tables');
    const broker = await open(db, { retention: 500, logger });
    await listen(broker, 'notes');
    await send(broker, 'notes', 'one');
    await expect.poll(() => broker.hasBeginning('notes')).toBe(false);
    await send(await open(db, { logger }), 'notes', 'two');
    await expect.poll(() => broker.backlog('notes', 'listeners')).toBe(0);
    expect(logger.lines.join()).not.toContain('replica identity');
  });
});

// The embedded engine's time is the process's.
test("postgresBroker delivers when the process's clock steps by an hour, either way", async () => {
  const db = await openDatabase({ memory: true });
  onTestFinished(() => db.close());
  const broker = await open(db);
  const now = Date.now.bind(Date);
  const clock = vi.spyOn(Date, 'now');
  onTestFinished(() => clock.mockRestore());

  for (const [stream, offset] of [
    ['back', -HOUR],
    ['forward', 0],
  ] as const) {
    const group = { stream, prefetch: 1, ackTimeout: 1500 };
    const held: unknown[] = [];
    const away = await broker.subscribe({ ...group, group: 'away', onMessages() {} });
    await away.close();
    await broker.subscribe({
      ...group,
      group: 'holding',
      onMessages: (some) => void held.push(some),
    });
    const listener = await listen(broker, stream);
    await send(broker, stream, 'before');
    await expect.poll(() => held.length).toBeGreaterThan(0);

    clock.mockImplementation(() => now() + offset);
    await expect.poll(() => held.length).toBeGreaterThan(1);
    await send(broker, stream, 'after');
    for (const { bodies } of [listener, await listen(broker, stream, { group: 'away' })]) {
      await expect.poll(() => new Set(bodies())).toEqual(new Set(['before', 'after']));
    }
  }
});
