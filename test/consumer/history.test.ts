import { expect, test } from 'vitest';
import { writeHeads } from '../../src/events/envelope/write.js';
import {
  acceptRestoredProducer,
  inspectKey,
  listBlockedKeys,
  listDeadLetters,
  producerHeads,
  reconcileGroup,
  replayEvents,
  type Snapshot,
  skipEvents,
  startRelay,
} from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { accounts, INSERT } from './bank.js';
import { collect, createWorld, LEDGER, Producer, stopAfterTest, upTo } from './world.js';

const ALICE = { ...LEDGER, key: 'alice' };

describeWith('postgres', 'lost events and rewritten histories', () => {
  const pg = usePostgres();

  /** A consumer, and a real producer with its own database. */
  async function createPair(announceHeadsAfter: number[] = []) {
    const broker = memoryBroker({ duplicate: 0, reorder: 0 });
    const world = await createWorld(await pg.open(), broker);
    const source = await pg.open();
    const relay = stopAfterTest(await startRelay({ db: source, broker, announceHeadsAfter }));
    async function deposit(amount: number, lost = false) {
      broker.lose(lost ? 1 : 0);
      const event = { key: 'alice', type: 'deposited', data: { amount } } as const;
      await source.transaction((tx) => accounts.publish(tx, event));
      await relay.idle();
    }
    return { ...world, source, deposit };
  }

  test('reports a gap that stays open, and a replay fills it', async () => {
    const world = await createPair();
    const ledger = await world.start({ gapTimeout: 20 });
    const gaps = collect(ledger, 'gap');
    for (const amount of [1, 2, 3]) await world.deposit(amount, amount === 2);
    await expect.poll(() => gaps).toEqual([{ key: 'alice', from: 2, head: 3 }]);
    expect((await listBlockedKeys(world.db, LEDGER)).items).toMatchObject([{ reason: 'gap' }]);

    await replayEvents(world.source, { stream: 'accounts', key: 'alice', fromSequence: 2 });
    await expect.poll(world.applied).toEqual({ alice: [1, 2, 3] });
    expect((await listBlockedKeys(world.db, LEDGER)).items).toEqual([]);
  });

  test("notices a lost last event from the producer's announcement", async () => {
    const world = await createPair([200]);
    const gaps = collect(await world.start({ gapTimeout: 20 }), 'gap');
    await world.deposit(1, true);
    await expect.poll(() => gaps).toEqual([{ key: 'alice', from: 1, head: 1 }]);
  });

  test("reconciles with the producer's heads, and replays what is missing", async () => {
    const world = await createPair();
    const ledger = await world.start();
    for (const amount of [1, 2]) await world.deposit(amount, amount === 2);
    await ledger.idle();
    const options = { ...LEDGER, producer: world.source, replay: true };
    const found = { keys: 1, behind: 1, diverged: 0, replayed: 0 };
    expect(await reconcileGroup(world.db, { ...options, dryRun: true })).toEqual(found);
    expect(await reconcileGroup(world.db, options)).toEqual({ ...found, replayed: 1 });
    await expect.poll(world.applied).toEqual({ alice: [1, 2] });

    await world.source.query('update trysail.outbox_heads set sequence = 1');
    expect(await reconcileGroup(world.db, options)).toMatchObject({ behind: 0, diverged: 1 });
  });

  test('lets an operator give up on a gap, and then drops the latecomer', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start();
    const [first = '', second = '', third = '', fourth = ''] = world.producer.events(
      'alice',
      upTo(4),
    );
    await world.send(first, fourth);
    await ledger.idle();
    expect(await skipEvents(world.db, ALICE)).toEqual({ matched: 1, changed: 1 });
    await world.send(second, third, first);
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: [1, 4] });
    expect(await inspectKey(world.db, ALICE)).toMatchObject({ state: 'clear', parked: 0 });
    expect((await listDeadLetters(world.db, LEDGER)).items).toMatchObject([
      { cause: 'missing', reason: expect.stringContaining('2 to 3') },
    ]);
  });

  test.each([1, 3, 40])(
    'blocks on a producer that lost %i events, until accepted',
    async (lost) => {
      const world = await createWorld(await pg.open());
      const ledger = await world.start({ batch: 10 });
      const blocked = collect(ledger, 'blocked');
      const common = world.producer.events('alice', upTo(4));
      const restored = world.producer.backup();
      const old = world.producer.events('alice', upTo(lost));
      await world.send(...common, ...old);
      await ledger.idle();
      const fresh = restored.events('alice', [500, 600]);
      await world.send(...fresh, restored.event('bob', 1));
      await ledger.idle();
      const before = [...upTo(4), ...upTo(lost)];
      expect(await world.applied()).toEqual({ alice: before, bob: [1] });
      expect(blocked).toMatchObject([{ key: 'alice', reason: 'conflict' }]);

      await world.send(...old);
      await ledger.idle();
      const all = { ...LEDGER, all: true };
      expect(await acceptRestoredProducer(world.db, all)).toEqual({ matched: 1, changed: 1 });
      await world.send(...old, ...common, ...fresh, restored.event('alice', 700));
      await ledger.idle();
      expect(await world.applied()).toEqual({ alice: [...before, 500, 600, 700], bob: [1] });
      expect(await ledger.lag()).toMatchObject({ parked: 0, blockedKeys: 0 });
    },
  );

  test('does not accept a new history whose first event has not arrived', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start();
    const first = world.producer.event('alice', 1);
    const restored = world.producer.backup();
    await world.send(first, world.producer.event('alice', 2));
    const [second = '', third = ''] = restored.events('alice', [20, 30]);
    await ledger.idle();
    await world.send(third);
    await ledger.idle();
    expect(await acceptRestoredProducer(world.db, ALICE)).toEqual({ matched: 1, changed: 0 });
    await world.send(second);
    await ledger.idle();
    await acceptRestoredProducer(world.db, ALICE);
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: [1, 2, 20, 30] });
  });

  test('blocks on a second producer database, whose events an operator can set aside', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start();
    const strays = new Producer().events('alice', [100, 200]);
    await world.send(...world.producer.events('alice', upTo(30)));
    await ledger.idle();
    await world.send(...strays, world.producer.event('alice', 31));
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: upTo(30) });

    await skipEvents(world.db, { ...ALICE, reason: 'conflict', note: 'From staging.' });
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: upTo(31) });
    const letters = (await listDeadLetters(world.db, LEDGER)).items;
    expect(letters.map(({ body }) => body).reverse()).toEqual(strays);
  });

  test('ignores a stale head, and blocks on one that contradicts the cursor', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start();
    await world.send(...['alice', 'bob'].flatMap((key) => world.producer.events(key, [1, 2])));
    await ledger.idle();
    const heads = [
      { key: 'alice', sequence: 1, id: 'x' },
      { key: 'bob', sequence: 2, id: 'x' },
    ];
    await world.send(writeHeads('accounts', heads));
    await ledger.idle();
    const { items } = await listBlockedKeys(world.db, LEDGER);
    expect(items).toMatchObject([{ key: 'bob', reason: 'conflict' }]);
  });

  test('refuses to start a new group whose beginning is gone, unless told to', async () => {
    const world = await createWorld(await pg.open());
    const broker = { ...world.broker, hasBeginning: async () => false };
    await expect(world.start({ broker })).rejects.toMatchObject({ code: 'BEGINNING_GONE' });
    const gaps = collect(await world.start({ broker, from: 'retained', gapTimeout: 20 }), 'gap');
    await world.send(...world.producer.events('alice', upTo(3)).slice(2));
    await expect.poll(() => gaps).toEqual([{ key: 'alice', from: 1, head: 3 }]);
    expect(await world.applied()).toEqual({});
  });

  test('loads a snapshot once, however many instances start, and goes on after it', async () => {
    const world = await createPair();
    for (const amount of [1, 2]) await world.deposit(amount);
    const heads = await producerHeads(world.source, { stream: 'accounts' });
    await world.deposit(10);
    const from: Snapshot = async (tx, startAfter) => {
      await tx.query(INSERT, ['alice', 2, 3]);
      await startAfter(heads);
    };
    const broken: Snapshot = (tx) => from(tx, () => Promise.reject(new Error('cut short')));
    await expect(world.start({ from: broken })).rejects.toThrow('cut short');

    const instances = await Promise.all(upTo(3).map(() => world.start({ from })));
    await Promise.all(instances.map((instance) => instance.idle()));
    expect(await world.applied()).toEqual({ alice: [3, 10] });
    expect(await inspectKey(world.db, ALICE)).toMatchObject({ state: 'clear' });
  });
});
