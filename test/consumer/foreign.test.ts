import { expect, test } from 'vitest';
import { listBlockedKeys, listDeadLetters } from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { createWorld, LEDGER, upTo } from './world.js';

const plain = (id: string, amount: number, rest: object = {}): string =>
  JSON.stringify({
    specversion: '1.0',
    source: '/shop',
    type: 'deposited',
    id,
    data: { amount },
    ...rest,
  });

describeWith('postgres', 'messages that Trysail did not write', () => {
  const pg = usePostgres();

  test('handles each plain CloudEvent once by source and id, on competing instances', async () => {
    const world = await createWorld(await pg.open(), memoryBroker({ duplicate: 0.9 }));
    const instances = [await world.start({ prefetch: 5 }), await world.start({ prefetch: 5 })];
    const events = upTo(40).map((n) => plain(`e${n}`, n, n % 2 ? { subject: 'alice' } : {}));
    await world.send(...events, plain('e1', 100, { source: '/other' }), ...events);
    await world.send(world.producer.event('alice', 200));
    await Promise.all(instances.map((instance) => instance.idle()));
    const amounts = Object.values(await world.applied()).flat();
    expect(amounts.sort((a, b) => a - b)).toEqual([...upTo(40), 100, 200]);
  });

  test('holds back only the plain events that share a failing one’s subject', async () => {
    const world = await createWorld(await pg.open());
    const deposited: typeof record = (event, tx) =>
      event.id === 'bad' ? Promise.reject(new Error('no')) : record(event, tx);
    const ledger = await world.start({ attempts: 2, handlers: { deposited } });
    const subject = { subject: 'alice' };
    await world.send(
      plain('a', 1, subject),
      plain('bad', 2, subject),
      plain('c', 3, subject),
      plain('d', 4),
    );
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: [1], d: [4] });
    const { items } = await listBlockedKeys(world.db, LEDGER);
    expect(items).toMatchObject([{ key: 'urn:trysail:key:alice' }]);
  });

  test('makes one dead letter of each malformed message, and stops nothing', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start();
    const [first = '', second = ''] = world.producer.events('alice', [1, 2]);
    const junk = [
      '',
      'not\0json',
      'null',
      '{}',
      JSON.stringify({ ...JSON.parse(first), sequence: -1 }),
    ];
    await world.send(first, ...junk, ...junk, second);
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: [1, 2] });
    const { items } = await listDeadLetters(world.db, LEDGER);
    expect(items.map(({ cause }) => cause)).toEqual(junk.map(() => 'malformed'));
  });
});
