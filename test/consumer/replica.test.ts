import { expect, test } from 'vitest';
import { type EventOf, listBlockedKeys, listGroups, startReplica } from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import type { accounts } from './bank.js';
import { createWorld, stopAfterTest, upTo } from './world.js';

function reduce(balance: number | undefined, event: EventOf<typeof accounts>): number | null {
  if (event.type === 'noted') return null;
  return (balance ?? 0) + (event.type === 'deposited' ? event.data.amount : -event.data.amount);
}

describeWith('postgres', 'startReplica', () => {
  const pg = usePostgres();

  test('folds each key’s events, keeps a zero, and deletes on null', async () => {
    const { common, producer, send } = await createWorld(await pg.open(), memoryBroker());
    await send(
      ...producer.events('alice', upTo(100)),
      producer.event('bob', 5),
      producer.event('bob', 5, 'withdrawn'),
      producer.event('carol', 5),
      producer.event('carol', 0, 'noted'),
    );
    const balances = stopAfterTest(await startReplica({ ...common, reduce }));
    await balances.ready();
    const found = await balances.getMany(['alice', 'bob', 'carol', 'nobody', 'a\0b', '']);
    expect(Object.fromEntries(found)).toEqual({ alice: 5050, bob: 0 });
    expect(await balances.get('alice')).toBe(5050);
    expect(await balances.lag()).toEqual({ backlog: 0, parked: 0, blockedKeys: 0, delay: 0 });
    await expect(balances.getMany('alice')).rejects.toThrow('list of keys');
  });

  test('gives two services that name no group every event each', async () => {
    const { common, producer, send } = await createWorld(await pg.open());
    const replicas = [];
    for (const db of [common.db, await pg.open()]) {
      replicas.push(stopAfterTest(await startReplica({ ...common, db, reduce, prefetch: 2 })));
    }
    await send(...producer.events('alice', upTo(10)));
    for (const replica of replicas) {
      await replica.ready();
      expect(await replica.get('alice')).toBe(55);
    }
    await expect(startReplica({ ...common, reduce: () => 1 })).rejects.toThrow('its own group');
  });

  test('is ready under traffic that never lets it go idle', async () => {
    const { common, producer, send } = await createWorld(await pg.open());
    const broker = { ...common.broker, backlog: async () => 1 };
    await send(producer.event('alice', 5));
    const balances = stopAfterTest(await startReplica({ ...common, broker, reduce }));
    const traffic = setInterval(() => {
      const time = new Date().toISOString();
      void send(JSON.stringify({ ...JSON.parse(producer.event('bob', 1)), time }));
    }, 50);
    await balances.ready().finally(() => clearInterval(traffic));
    expect(await balances.get('alice')).toBe(5);
    const signal = AbortSignal.abort(new Error('gave up'));
    await expect(balances.ready({ signal })).rejects.toThrow('gave up');
  });

  test('starts from a snapshot, and applies only what came after', async () => {
    const { common, producer, send } = await createWorld(await pg.open());
    await send(...producer.events('1', [1, 2, 4]), producer.event('gone', 1));
    const rows = upTo(1500).map((n) => ({ key: String(n), sequence: 2, state: 3 }));
    const from = () => [...rows, { key: 'gone', sequence: 1 }];
    const balances = stopAfterTest(await startReplica({ ...common, reduce, from }));
    await balances.ready();
    expect([...(await balances.getMany(['1', '1500', 'gone'])).values()]).toEqual([7, 3]);
  });

  test('blocks a key whose state cannot be stored, and keeps text that jsonb would refuse', async () => {
    const { common, producer, send } = await createWorld(await pg.open());
    const odd = (_: unknown, { key }: { key: string }) => (key === 'map' ? new Map() : 'a\0b');
    const replica = stopAfterTest(await startReplica({ ...common, attempts: 1, reduce: odd }));
    await send(producer.event('map', 1), producer.event('nul', 1));
    await replica.ready();
    expect(await replica.get('nul')).toBe('a\0b');
    const group = (await listGroups(common.db))[0]?.group ?? '';
    expect((await listBlockedKeys(common.db, { stream: 'accounts', group })).items).toMatchObject([
      { key: 'map', error: expect.stringContaining('cannot be stored as JSON') },
    ]);
  });
});
