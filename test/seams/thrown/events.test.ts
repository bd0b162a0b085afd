import { listBlockedKeys, listGroups, startReplica } from 'trysail/events';
import { expect, vi } from 'vitest';
import { type EventsWorld, schemaOf, useEventsWorld } from '../events-world.js';
import { type Catch, describeCatches } from './suite.js';

const inWorld = useEventsWorld();
const UNTIL = { timeout: 30_000, interval: 5 };

function createLogger() {
  const lines: object[] = [];
  const log = (fields: object) => void lines.push(fields);
  return { lines, info() {}, warn: log, error: log };
}

/** The code that `start` is given throws for the key `bad`, which spends its attempts while `good` goes on. */
const failingEvent = (
  name: string,
  start: (world: EventsWorld, act: (event: { key: string }) => void) => Promise<any>,
): Catch => ({
  name,
  play(make) {
    const logger = createLogger();
    return inWorld({ logger }, async (world) => {
      await world.send('good', 'bad');
      const consumer = await start(world, ({ key }) => {
        if (key === 'bad') throw make();
      });
      await (consumer.idle ?? consumer.ready)();

      const { items } = await listBlockedKeys(world.db, world.target);
      expect(items).toMatchObject([{ key: 'bad', attempts: 1, error: expect.any(String) }]);
      expect(consumer.stats()).toMatchObject({ handled: 1, failed: 1 });
      expect(logger.lines).toContainEqual(expect.objectContaining({ key: 'bad', attempt: 1 }));
    });
  },
});

describeCatches([
  failingEvent('a handler', (world, noted) => world.consume({ handlers: { noted } })),
  failingEvent('an at-least-once handler', (world, noted) =>
    world.consume({ delivery: 'at-least-once', handlers: { noted } }),
  ),
  ...['exactly-once', 'at-least-once'].map((delivery) =>
    failingEvent(`handleMany, ${delivery}`, (world, act) =>
      world.consume({
        delivery,
        handlers: undefined,
        handleMany: (events: []) => events.forEach(act),
      }),
    ),
  ),
  failingEvent('an interceptor', (world, intercept) => world.consume({ intercept })),
  failingEvent('a replica’s reduce, in a batch', async (world, act) => {
    const reduce = (_: unknown, event: { key: string }) => act(event);
    return world.keep(await startReplica({ ...world.common, group: 'readers', reduce }));
  }),
  {
    name: 'a schema at the consumer',
    play(make) {
      const schema = schemaOf(() => Promise.reject(make()));
      return inWorld({ logger: createLogger(), schema }, async (world) => {
        await world.send('a');
        await (await world.consume({})).idle();

        const { items } = await listBlockedKeys(world.db, world.target);
        expect(items).toMatchObject([{ attempts: 1 }]);
      });
    },
  },
  {
    name: 'a schema that is tried without a field',
    play(make) {
      const schema = schemaOf(({ needed }: any) =>
        needed ? { value: 0 } : Promise.reject(make()),
      );
      return inWorld({ logger: createLogger(), schema }, async ({ db, stream }) => {
        const data = { needed: true, stripped: true };
        await db.transaction((tx) => stream.publish(tx, { key: 'a', type: 'noted', data }));

        const { rows } = await db.query('select data from trysail.outbox');
        expect(rows).toEqual([{ data: '{"needed":true}' }]);
      });
    },
  },
  {
    name: 'a snapshot',
    play: (make) =>
      inWorld({ logger: createLogger() }, async (world) => {
        const thrown = make();

        const starting = world.consume({ from: () => Promise.reject(thrown) });

        expect(await starting.catch((error) => error === thrown)).toBe(true);
        const streams = (await listGroups(world.db)).map(({ stream }) => stream);
        expect(streams).not.toContain(world.stream.name);
      }),
  },
  {
    name: 'a broker’s publish',
    play(make) {
      const logger = createLogger();
      return inWorld({ logger }, async (world) => {
        await world.publish();
        let calls = 0;
        const publish = async () => (++calls === 1 ? Promise.reject(make()) : undefined);
        const relay = await world.relay({ broker: { ...world.broker, publish } });
        await relay.idle();

        expect(relay.stats()).toMatchObject({ sent: 1, failures: 1 });
        expect(logger.lines).toMatchObject([{ stream: world.stream.name }]);
      });
    },
  },
  {
    name: 'a broker’s backlog',
    play(make) {
      const logger = createLogger();
      return inWorld({ logger }, async (world) => {
        await world.consume({ broker: { ...world.broker, backlog: () => Promise.reject(make()) } });

        const isOurs = (group: any) => group.stream === world.stream.name && group.running;
        await vi.waitUntil(async () => (await listGroups(world.db)).some(isOurs), UNTIL);
        expect(logger.lines).toMatchObject([world.target]);
      });
    },
  },
]);
