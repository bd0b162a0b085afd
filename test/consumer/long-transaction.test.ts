import { setTimeout as pause } from 'node:timers/promises';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Database, Sql } from '../../src/database/index.js';
import { outboxSchema, outboxStatus, replayEvents } from '../../src/events/index.js';
import { seededRandom } from '../../src/testing/seeded-random.js';
import { relayFor } from '../brokers/support.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { accounts } from './bank.js';
import { createWorld, upTo } from './world.js';

const EVENTS = 40_000;
/** A poll of a table with no dead rows reads about ten. */
const FLAT = 50;

const deposit = (key: string) => ({ key, type: 'deposited', data: { amount: 1 } }) as const;

async function begin(url: string, sql: string): Promise<pg.Client> {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin isolation level repeatable read; ${sql}`);
  return client;
}

/** Upkeep reaches the same database through another object, so this watches their class. */
function spyOnQueries(db: Database) {
  const spy = vi.spyOn(Object.getPrototypeOf(db) as Database, 'query');
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** Gives a way to ask for the most buffers that any read repeated in the next moment takes. */
function watchPolls(db: Database, table: RegExp): () => Promise<number> {
  const query = db.query.bind(db);
  const spy = spyOnQueries(db);
  const textOf = (sql: Sql) => (typeof sql === 'string' ? sql : sql.text);
  return async () => {
    spy.mockClear();
    const polls = () => spy.mock.calls.filter(([sql]) => table.test(textOf(sql)));
    // Over a second, so that the slower loops are among them.
    await vi.waitUntil(() => polls().length >= 50, { timeout: 30_000 });
    let most = 0;
    for (const [sql, values] of polls()) {
      const explain = `explain (analyze, buffers, format json) ${textOf(sql)}`;
      const [{ Plan }] = (await query<any>(explain, values)).rows[0]['QUERY PLAN'];
      most = Math.max(most, Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks']);
    }
    return most;
  };
}

describeWith('postgres', 'beside a long transaction', () => {
  const postgres = usePostgres({ settings: { fsync: 'off' } });

  async function setUp() {
    const url = await postgres.createDatabase();
    const world = await createWorld(await postgres.open({ url }));
    await world.db.ensure(outboxSchema);
    const sent: string[] = [];
    const publish = async (messages: readonly { id: string }[]) =>
      void sent.push(...messages.map(({ id }) => id));
    const startRelay = () => relayFor({ db: world.db, broker: { ...world.broker, publish } });
    return { ...world, url, sent, startRelay };
  }

  test('the relay’s idle polls stay cheap, and that transaction’s own event is sent', async () => {
    const { db, url, sent, startRelay } = await setUp();
    const relay = await startRelay();
    const long = await begin(url, 'select 1');
    const late = await accounts.publish(long, deposit('late'));
    const events = upTo(EVENTS).map((n) => deposit(`k${n % 100}`));
    await db.transaction((tx) => accounts.publishMany(tx, events));
    await relay.idle();
    expect(sent).toHaveLength(EVENTS);
    const buffersPerPoll = watchPolls(db, /trysail\.outbox/);

    await expect.poll(buffersPerPoll, { timeout: 20_000 }).toBeLessThan(FLAT);

    await long.query('commit');
    await expect.poll(() => sent.at(-1)).toContain(late.id);
    await replayEvents(db, { stream: 'accounts', key: 'late' });
    await expect.poll(() => sent).toHaveLength(EVENTS + 2);
  });

  test('the relay misses no event, however late its transaction commits', async () => {
    const { db, url, sent, startRelay } = await setUp();
    await startRelay();
    const random = seededRandom(1);

    const committed = await Promise.all(
      upTo(40).map(async (n) => {
        const [start, length, rollsBack] = [random() * 2000, random() * 3000, random() < 0.2];
        await pause(start);
        const client = await begin(url, 'select 1');
        await accounts.publish(client, deposit(`k${n}`));
        await pause(length);
        await client.query(rollsBack ? 'rollback' : 'commit');
        return rollsBack ? [] : [n];
      }),
    );

    // The look from the very start is a minute away, so it cannot be what finds them.
    await expect.poll(() => sent).toHaveLength(committed.flat().length);
    await expect.poll(() => outboxStatus(db)).toEqual([]);
  });

  test('the relay works for a role that may use only the tables', async () => {
    const { db, url, broker } = await setUp();
    await db.query(`
      create role sender login;
      grant usage on schema trysail to sender;
      grant all on all tables in schema trysail to sender`);
    const limited = await postgres.open({ url: url.replace('postgres@', 'sender@') });
    await limited.transaction((tx) => accounts.publish(tx, deposit('a')));

    const relay = await relayFor({ db: limited, broker });

    await expect.poll(() => relay.stats()).toMatchObject({ sent: 1, failures: 0 });
  });

  test('the relay finds events after the outbox’s positions have started again', async () => {
    const { db, sent, startRelay } = await setUp();
    await db.transaction((tx) => accounts.publishMany(tx, upTo(20).map(String).map(deposit)));
    const queries = spyOnQueries(db);
    await startRelay();
    // The relay has moved its floor past all twenty.
    await expect.poll(() => queries.mock.calls.some(([, values]) => values?.[0] === 21)).toBe(true);

    await db.query('truncate trysail.outbox restart identity');
    await db.transaction((tx) => accounts.publish(tx, deposit('again')));

    await expect.poll(() => sent).toHaveLength(21);
  });

  test('the consumer’s idle polls stay cheap, and it still finds keys that fall due', async () => {
    const world = await setUp();
    const { db } = world;
    await (await world.start()).stop();
    await begin(world.url, 'select 1');
    // What as many parked events leave behind, without the minute that handling them would take.
    await db.query(`
      insert into trysail.cursors (group_id, key, state, due_at)
      select 1, n, 'ready', now() from generate_series(1, ${EVENTS}) n;
      insert into trysail.key_nudges (group_id, key, sequence)
      select 1, n, 1 from generate_series(1, ${EVENTS}) n`);
    await db.query('update trysail.cursors set state = null, due_at = null');
    await db.query('delete from trysail.key_nudges');
    let runs = 0;
    const deposited = () => (++runs === 1 ? Promise.reject(new Error('Not yet.')) : undefined);
    await world.start({ handlers: { deposited } });

    await expect
      .poll(watchPolls(db, /key_nudges|consumer_groups/), { timeout: 20_000 })
      .toBeLessThan(FLAT);

    await world.send(world.producer.event('a', 1));
    await expect.poll(() => runs).toBe(2);
  });
});
