import { expect, test, vi } from 'vitest';
import { reconcileGroup, startRelay } from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { accounts } from './bank.js';
import { createWorld, LEDGER, stopAfterTest, upTo } from './world.js';

describeWith('postgres', 'reconciling after a broker has lost many keys', () => {
  const pg = usePostgres();

  test('replays only what each key lacks, without a round trip for each', async () => {
    const broker = memoryBroker({ duplicate: 0, reorder: 0 });
    const world = await createWorld(await pg.open(), broker);
    const producer = await pg.open();
    const ledger = await world.start({ batch: 100 });
    const keys = upTo(100).map((number) => `key-${number}`);
    const relay = stopAfterTest(await startRelay({ db: producer, broker }));
    async function deposit(amount: number): Promise<void> {
      const events = keys.map((key) => ({ key, type: 'deposited', data: { amount } }) as const);
      await producer.transaction((tx) => accounts.publishMany(tx, events));
      await relay.idle();
    }
    await deposit(1);
    await ledger.idle();
    broker.lose(200);
    await deposit(2);
    await deposit(3);
    await relay.stop();

    const queries = vi.spyOn(producer, 'query');
    const result = await reconcileGroup(world.db, { ...LEDGER, producer, replay: true });
    expect(result).toEqual({ keys: 100, behind: 100, diverged: 0, replayed: 200 });
    expect(queries.mock.calls.length).toBeLessThan(10);

    stopAfterTest(await startRelay({ db: producer, broker }));
    await expect
      .poll(world.applied)
      .toEqual(Object.fromEntries(keys.map((key) => [key, [1, 2, 3]])));
  });
});
