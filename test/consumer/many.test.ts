import { bulkhead, outcomeOf, timeout } from 'trysail';
import { describe, expect, expectTypeOf, test, vi } from 'vitest';
import type { Transaction } from '../../src/database/index.js';
import {
  type EventOf,
  listBlockedKeys,
  listDeadLetters,
  SkipEvent,
  startConsumer,
} from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { seededRandom } from '../../src/testing/seeded-random.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { type AccountEvent, type accounts, INSERT, valuesOf } from './bank.js';
import { collect, createWorld, LEDGER, stopAfterTest, upTo } from './world.js';

type World = Awaited<ReturnType<typeof createWorld>>;
const nameOf = ({ key, sequence }: AccountEvent): string => `${key}${sequence}`;

describeWith('postgres', 'handleMany', () => {
  const pg = usePostgres();

  describe.each(['exactly-once', 'at-least-once'])('%s', (delivery) => {
    /** Starts a consumer that records a list whole, unless `check` throws. */
    function start(world: World, check: (events: AccountEvent[]) => unknown, options = {}) {
      async function handleMany(events: AccountEvent[], tx: Transaction) {
        await check(events);
        const write = (to: Transaction) => events.forEach((one) => to.queue(INSERT, valuesOf(one)));
        await (delivery === 'exactly-once' ? write(tx) : world.db.transaction(write));
      }
      return world.start({ handlers: undefined, delivery, handleMany, ...options } as object);
    }

    test('gets up to 250 events, and a lone one without waiting for more', async () => {
      const world = await createWorld(await pg.open());
      await world.send(...world.producer.events('a', upTo(600)));
      const sizes: number[] = [];
      const ledger = await start(world, (events) => sizes.push(events.length));
      await ledger.idle();
      await world.send(world.producer.event('a', 601));
      await ledger.idle();

      expect([Math.max(...sizes), sizes.at(-1)]).toEqual([250, 1]);
      expect(await world.applied()).toEqual({ a: upTo(601) });
      expect(await ledger.lag()).toMatchObject({ parked: 0, backlog: 0 });
    });

    test('keeps each key’s order on two instances, through duplicates and failures', async () => {
      const world = await createWorld(
        await pg.open(),
        memoryBroker({ duplicate: 0.3, reorder: 0.5 }),
      );
      const random = seededRandom(1);
      const flaky = () => random() < 0.1 && Promise.reject(new Error('Not now.'));
      const instances = [await start(world, flaky, { batch: 20 }), await start(world, flaky)];
      const keys = upTo(10).map(String);
      await world.send(...upTo(30).flatMap((n) => keys.map((key) => world.producer.event(key, n))));
      await Promise.all(instances.map((instance) => instance.idle()));

      expect(await world.applied()).toEqual(Object.fromEntries(keys.map((key) => [key, upTo(30)])));
    });

    test('splits a list until the events that fail, are skipped or cannot be read are alone', async () => {
      const world = await createWorld(await pg.open());
      const { producer } = world;
      await world.send(
        ...['a', 'b', 'c'].flatMap((key) => producer.events(key, upTo(4))),
        ...producer.events('d', [1, 'two' as never, 3]),
      );
      function check(events: AccountEvent[]) {
        if (events.map(nameOf).includes('a3')) throw new Error('Not a3.');
        if (events.map(nameOf).includes('b2')) throw new SkipEvent('Not b2.');
      }
      const ledger = await start(world, check, { attempts: 1 });
      const failed = collect(ledger, 'failed');
      await ledger.idle();

      expect(await world.applied()).toEqual({ a: [1, 2], b: [1, 3, 4], c: upTo(4), d: [1] });
      expect(failed.map(({ key, attempt }) => key + attempt).sort()).toEqual(['a1', 'd1']);
      expect((await listBlockedKeys(world.db, LEDGER)).items).toMatchObject([
        { key: 'a', sequence: 3, error: 'Not a3.' },
        { key: 'd', sequence: 2, error: expect.stringContaining('fails its schema') },
      ]);
      expect((await listDeadLetters(world.db, LEDGER)).items).toMatchObject([
        { key: 'b', sequence: 2 },
      ]);
    });

    test('is in doubt once one of its events has been in a list', async () => {
      const world = await createWorld(await pg.open());
      await world.send(...world.producer.events('a', [1, 2]));
      const outcomes: unknown[] = [];
      async function check() {
        const busy = () => Promise.reject(new Error('It is busy.'));
        const outcome = await timeout('1m')
          .run(busy, { classify: () => 'not-run' })
          .catch(outcomeOf);
        if (outcomes.push(outcome) === 1) throw new Error('The reply was lost.');
      }
      await (await start(world, check)).idle();

      expect(outcomes).toEqual(['not-run', 'unknown', 'unknown']);
    });

    test('is given shorter lists under an interceptor that limits concurrency', async () => {
      const world = await createWorld(await pg.open());
      await world.send(...world.producer.events('a', upTo(40)));
      const slots = bulkhead({ running: 4, queued: 1000 });
      const intercept = (_event: unknown, run: () => Promise<unknown>) => slots.run(run);
      const names: string[] = [];
      const ledger = await start(world, (events) => names.push(...events.map(nameOf)), {
        intercept,
      });
      await ledger.idle();
      expect(names).toEqual(upTo(40).map((sequence) => `a${sequence}`));
      expect(ledger.stats().failed).toBe(0);
    });

    test('runs once, inside the interceptor of each event', async () => {
      const world = await createWorld(await pg.open());
      await world.send(...world.producer.events('a', [1, 2]));
      const steps: string[] = [];
      async function intercept(event: AccountEvent, run: () => Promise<unknown>) {
        steps.push(`before ${nameOf(event)}`);
        await run();
        steps.push(`after ${nameOf(event)}`);
      }
      await (await start(world, () => steps.push('list'), { intercept })).idle();

      expect(steps).toEqual(['before a1', 'before a2', 'list', 'after a1', 'after a2']);
    });

    test('takes redelivered events of many keys together', async () => {
      const world = await createWorld(await pg.open());
      await world.send(...upTo(40).map((key) => world.producer.event(String(key), 1)));
      const onMessages = vi.fn();
      const member = await world.broker.subscribe({
        ...LEDGER,
        prefetch: 40,
        ackTimeout: 60_000,
        onMessages,
      });
      await expect.poll(() => world.broker.stats().unsettled).toBe(40);
      await member.close();
      const check = vi.fn();
      const ledger = await start(world, check);
      await ledger.idle();

      expect(Object.keys(await world.applied())).toHaveLength(40);
      expect(check.mock.calls.length).toBeLessThan(10);
      expect(await ledger.lag()).toMatchObject({ parked: 0 });
    });
  });

  test('is typed by the stream and the delivery, and takes the place of handlers', async () => {
    const world = await createWorld(await pg.open());
    const common = { ...world.common, group: 'ledger' };
    const exact = await startConsumer({
      ...common,
      handleMany(events, tx) {
        expectTypeOf(events).toEqualTypeOf<EventOf<typeof accounts>[]>();
        expectTypeOf(tx).toEqualTypeOf<Transaction>();
      },
    });
    const outside = await startConsumer({
      ...common,
      delivery: 'at-least-once',
      handleMany: (_, { signal }) => expectTypeOf(signal).toEqualTypeOf<AbortSignal>(),
    });
    [exact, outside].forEach(stopAfterTest);

    await expect(world.start({ handleMany() {} } as object)).rejects.toThrow(
      'either handlers or handleMany',
    );
    await expect(startConsumer(common as never)).rejects.toThrow('either handlers or handleMany');
  });
});
