import { expect, test } from 'vitest';
import {
  consumerSchema,
  deleteDeadLetters,
  inspectKey,
  listBlockedKeys,
  listDeadLetters,
  listGroups,
  type Page,
  pauseGroup,
  resumeGroup,
  retryDeadLetters,
  retryKeys,
  skipEvents,
} from '../../src/events/index.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { createWorld, LEDGER, upTo } from './world.js';

async function readAll<Item>(
  read: (after: string | undefined) => Promise<Page<Item>>,
): Promise<Item[]> {
  const items: Item[] = [];
  for (let page = await read(undefined); ; page = await read(page.next)) {
    items.push(...page.items);
    if (page.next === undefined) return items;
  }
}

describeWith('postgres', 'operator functions', () => {
  const pg = usePostgres();

  /** Blocks each key on its first event, with a second behind it. */
  async function block(keys: string[]) {
    const world = await createWorld(await pg.open());
    let broken = true;
    const deposited: typeof record = (event, tx) =>
      broken && event.sequence === 1
        ? Promise.reject(new Error(`no ${event.key}`))
        : record(event, tx);
    const ledger = await world.start({ attempts: 1, handlers: { deposited } });
    await world.send(...keys.flatMap((key) => world.producer.events(key, [1, 2])));
    await ledger.idle();
    return { ...world, ledger, mend: () => (broken = false) };
  }

  test('shows groups and keys with nothing but the database', async () => {
    const { db, ledger } = await block(['alice']);
    await ledger.stop();
    expect(await listGroups(db)).toMatchObject([
      { ...LEDGER, paused: false, running: true, parked: 2, blockedKeys: 1, deadLetters: 0 },
    ]);
    expect(await inspectKey(db, { ...LEDGER, key: 'alice', limit: 1 })).toMatchObject({
      sequence: 0,
      head: 2,
      state: 'retrying',
      blocked: { reason: 'failing', sequence: 1, attempts: 1, error: 'no alice' },
      parked: 2,
      events: [{ sequence: 1, type: 'deposited', data: { amount: 1 } }],
    });
    expect(await inspectKey(db, { ...LEDGER, key: 'nobody' })).toBeUndefined();
  });

  test('retries one key, then those with a given error', async () => {
    const world = await block(['alice', 'bob', 'bobby', 'carol']);
    world.mend();
    expect(await retryKeys(world.db, { ...LEDGER, key: 'alice' })).toEqual({
      matched: 1,
      changed: 1,
    });
    await retryKeys(world.db, { ...LEDGER, all: true, errorContains: 'no bob' });
    await world.ledger.idle();
    expect(await world.applied()).toEqual({ alice: [1, 2], bob: [1, 2], bobby: [1, 2] });
  });

  test('skips only the event that was named, so a repeat does no harm', async () => {
    const world = await block(['alice']);
    const named = { ...LEDGER, key: 'alice', sequence: 1, note: 'A test deposit.' };
    expect(await skipEvents(world.db, { ...named, sequence: 2 })).toEqual({
      matched: 0,
      changed: 0,
    });
    expect(await skipEvents(world.db, named)).toEqual({ matched: 1, changed: 1 });
    expect(await skipEvents(world.db, named)).toEqual({ matched: 0, changed: 0 });
    await world.ledger.idle();
    expect(await world.applied()).toEqual({ alice: [2] });
    expect((await listDeadLetters(world.db, LEDGER)).items).toMatchObject([
      { cause: 'operator', reason: 'A test deposit.', type: 'deposited', sequence: 1 },
    ]);
  });

  test('pages, counts and acts in bulk over more than one step', async () => {
    const keys = upTo(1100).map(String).sort();
    const { db, ledger, mend, applied } = await block(keys);
    const all = { ...LEDGER, all: true };
    const blocked = await readAll((after) => listBlockedKeys(db, { ...LEDGER, after, limit: 550 }));
    expect(blocked.map(({ key }) => key)).toEqual(keys);
    expect(await skipEvents(db, { ...all, dryRun: true })).toEqual({ matched: 1100, changed: 0 });
    expect(await skipEvents(db, all)).toEqual({ matched: 1100, changed: 1100 });
    await ledger.idle();

    const letters = await readAll((after) => listDeadLetters(db, { ...LEDGER, after, limit: 300 }));
    expect(letters.map(({ key }) => key).reverse()).toEqual(keys);
    expect(await deleteDeadLetters(db, { ...LEDGER, id: letters[0]?.id })).toEqual({
      matched: 1,
      changed: 1,
    });
    mend();
    expect(await retryDeadLetters(db, { ...all, dryRun: true })).toEqual({
      matched: 1099,
      changed: 0,
    });
    expect(await retryDeadLetters(db, all)).toEqual({ matched: 1099, changed: 1099 });
    await ledger.idle();
    expect(await applied()).toEqual({
      ...Object.fromEntries(keys.map((key) => [key, [2, 1]])),
      999: [2],
    });
    expect(await listGroups(db)).toMatchObject([{ parked: 0, blockedKeys: 0, deadLetters: 0 }]);
  });

  test('a pause holds at once, even for an instance that has not heard of it', async () => {
    const url = await pg.createDatabase();
    const world = await createWorld(await pg.open({ url }));
    const ledger = await world.start({ pollInterval: '1h' });
    await ledger.idle();
    await world.db.query('update trysail.consumer_groups set paused = true');
    await world.send(world.producer.event('alice', 1));
    await expect
      .poll(() => ledger.stats().commits > 0 || ledger.stats().state === 'paused')
      .toBe(true);
    expect(await world.applied()).toEqual({});
  });

  test('a pause outlasts a restart, and leaves the events on the broker until resumed', async () => {
    const world = await createWorld(await pg.open());
    const first = await world.start();
    expect([await pauseGroup(world.db, LEDGER), await pauseGroup(world.db, LEDGER)]).toEqual([
      true,
      false,
    ]);
    await first.idle();
    expect(first.stats().state).toBe('paused');
    await first.stop();
    const second = await world.start();
    await world.send(...world.producer.events('alice', [1, 2]));
    await second.idle();
    expect(await second.lag()).toMatchObject({ backlog: 2, parked: 0 });

    await resumeGroup(world.db, LEDGER);
    await second.idle();
    expect(await world.applied()).toEqual({ alice: [1, 2] });
  });

  test('refuses a vague or mistaken request, and creates no tables by looking', async () => {
    const empty = await pg.open();
    expect(await listGroups(empty)).toEqual([]);
    await expect(pauseGroup(empty, LEDGER)).rejects.toMatchObject({ code: 'UNKNOWN_GROUP' });
    expect((await empty.query("select from pg_tables where schemaname = 'trysail'")).rowCount).toBe(
      0,
    );

    const { db } = await block(['alice']);
    await expect(skipEvents(db, LEDGER)).rejects.toThrow('either key, or all: true');
    await expect(skipEvents(db, { ...LEDGER, key: 'alice', all: true })).rejects.toThrow('either');
    await expect(deleteDeadLetters(db, LEDGER)).rejects.toThrow('either id, or all: true');
    await expect(listBlockedKeys(db, { ...LEDGER, limit: 5000 })).rejects.toThrow('1 to 1000');
  });
});

describeWith('postgres', 'operating a consumer whose tables are at their first version', () => {
  const pg = usePostgres();

  test('lists its groups and retries its dead letters', async () => {
    const db = await pg.open();
    await db.ensure({ ...consumerSchema, migrations: consumerSchema.migrations.slice(0, 1) });
    await db.query(`
      insert into trysail.consumer_groups (stream, name) values ('accounts', 'ledger');
      insert into trysail.dead_letters (group_id, cause, reason, key, body)
      values (1, 'skipped', 'Later.', 'alice', '{}')`);

    await retryDeadLetters(db, { ...LEDGER, all: true });

    expect(await listGroups(db)).toMatchObject([{ parked: 1, stalledSince: undefined }]);
  });
});
