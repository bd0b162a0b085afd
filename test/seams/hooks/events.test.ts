import {
  deleteDeadLetters,
  inspectKey,
  listGroups,
  reconcileGroup,
  retryKeys,
  SkipEvent,
  startReplica,
} from 'trysail/events';
import { expect, vi } from 'vitest';
import { hastyClock } from '../../consumer/world.js';
import { type EventsWorld, schemaOf, useEventsWorld } from '../events-world.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

const inWorld = useEventsWorld();
const handlerTimeout = '1s';
const UNTIL = { timeout: 30_000, interval: 10 };
const AT_START = 'Starting is awaited by its caller, and a snapshot may take hours.';

function scenario(play: (world: EventsWorld, stage: Stage) => Promise<unknown>): Hook['play'] {
  return (stage) =>
    inWorld(stage, (world) => {
      stage.reenter = () => listGroups(world.db);
      return play(world, stage);
    });
}

/** Has one event consumed, which either passes or stays parked. */
async function consumeOne(world: EventsWorld, stage: Stage, options: object, prepare?: any) {
  const consumer = await world.consume({ handlerTimeout, ...options });
  stage.reenter = () => consumer.lag();
  prepare?.(consumer);
  await world.send('a');
  await consumer.idle();
  const key = await inspectKey(world.db, { ...world.target, key: 'a' });
  expect((key?.sequence ?? 0) + (key?.parked ?? 0)).toBe(1);
  return key?.sequence;
}

const handler = (name: string, options: object): Hook => ({
  name,
  kind: 'awaited',
  good() {},
  nonsense: [],
  play: scenario((world, stage) =>
    consumeOne(world, stage, { ...options, handlers: { noted: stage.hook } }),
  ),
});

const AT_LEAST_ONCE = { delivery: 'at-least-once' };
const HELD =
  'It is told to stop, and its key waits until it has, so that it never overlaps itself.';

const listHandler = (name: string, options: object): Hook => ({
  ...handler(name, options),
  play: scenario((world, stage) =>
    consumeOne(world, stage, { ...options, handlers: undefined, handleMany: stage.hook }),
  ),
});

const interceptor = (name: string, asOption: boolean, kind = 'handlers'): Hook => ({
  name,
  kind: 'awaited',
  good: (_, run) => run(),
  nonsense: [],
  play: scenario(async (world, stage) => {
    const noted = vi.fn();
    const given =
      kind === 'handlers' ? { handlers: { noted } } : { handlers: undefined, handleMany: noted };
    const options = { ...given, intercept: asOption ? stage.hook : undefined };
    const passed = await consumeOne(world, stage, options, (consumer: any) => {
      if (!asOption) consumer.intercept(stage.hook);
    });
    expect(noted).toHaveBeenCalledTimes(passed ?? 0);
    return passed;
  }),
});

const progress = (action: string, thrown: Error, act: any): Hook => ({
  name: `Progress.onProgress in ${action}`,
  kind: 'awaited',
  good() {},
  nonsense: [],
  unlimited: 'It holds up only the caller who gave it, between transactions.',
  play: scenario(async (world, stage) => {
    const quiet = { info() {}, warn() {}, error() {} };
    const handlers = { noted: () => Promise.reject(thrown) };
    await consumeOne(world, stage, { handlers, logger: quiet });
    return act(world.db, { ...world.target, onProgress: stage.hook });
  }),
});

/** Has the consumer's broker give each delivery this `ack`. */
const withAck = ({ broker }: EventsWorld, ack: () => unknown) => ({
  ...broker,
  subscribe: (options: any) =>
    broker.subscribe({
      ...options,
      onMessages: (all) => options.onMessages(all.map(({ body }) => ({ body, ack }))),
    }),
});

describeHooks([
  handler('ConsumerOptions.handlers', {}),
  handler('ConsumerOptions.handlers in a batch', { batch: 10 }),
  { ...handler('EffectConsumerOptions.handlers', AT_LEAST_ONCE), unlimited: HELD },
  listHandler('ListConsumerOptions.handleMany', {}),
  { ...listHandler('EffectListConsumerOptions.handleMany', AT_LEAST_ONCE), unlimited: HELD },
  interceptor('GroupOptions.intercept around a list', true, 'handleMany'),
  interceptor('GroupOptions.intercept', true),
  interceptor('Consumer.intercept', false),
  {
    name: 'Consumer.on',
    kind: 'listener',
    good() {},
    play: scenario((world, stage) =>
      consumeOne(world, stage, {}, (consumer: any) => consumer.on('handled', stage.hook)),
    ),
  },
  {
    name: 'Relay.on',
    kind: 'listener',
    good() {},
    play: scenario(async (world, stage) => {
      const relay = await world.relay();
      stage.reenter = () => relay.outbox();
      relay.on('sent', stage.hook);
      await world.publish();
      await relay.idle();
      return relay.stats().sent;
    }),
  },
  {
    name: 'CommonOptions.from',
    kind: 'awaited',
    // It does not wait for startAfter, which is easy to forget.
    good: (_, startAfter) => void startAfter([{ key: 'a', sequence: 7 }]),
    nonsense: [],
    unlimited: AT_START,
    play: scenario(async (world, stage) => {
      await world.consume({ from: stage.hook });
      const key = await inspectKey(world.db, { ...world.target, key: 'a' });
      expect(key?.sequence).toBe(7);
    }),
  },
  {
    name: 'ReplicaOptions.from',
    kind: 'awaited',
    good: () => [{ key: 'a', sequence: 1, state: 7 }],
    nonsense: [Symbol('nonsense'), undefined, [null]],
    unlimited: AT_START,
    play: scenario(async (world, { hook }) =>
      world.keep(await startReplica({ ...world.common, reduce: () => 0, from: hook })).get('a'),
    ),
  },
  {
    name: 'ReplicaOptions.reduce',
    kind: 'awaited',
    good: () => 7,
    play: scenario(async (world, stage) => {
      const options = { ...world.common, handlerTimeout, reduce: stage.hook } as const;
      const replica = world.keep(await startReplica(options));
      stage.reenter = () => replica.get('a');
      await world.send('a');
      await replica.ready();
      return replica.get('a');
    }),
  },
  {
    name: 'defineStream.types at the producer',
    kind: 'awaited',
    good: (value) => ({ value }),
    nonsense: [Symbol('nonsense'), undefined, true, {}, { issues: 'many' }],
    unlimited: 'It runs in its caller’s transaction, under that one’s timeout.',
    play: (stage) =>
      inWorld({ ...stage, schema: schemaOf(stage.hook) }, async (world) => {
        stage.reenter = () => listGroups(world.db);
        return (await world.publish()).sequence;
      }),
  },
  {
    name: 'defineStream.types at the consumer',
    kind: 'awaited',
    good: () => ({ value: 7 }),
    nonsense: [Symbol('nonsense'), undefined, true, {}],
    play: (stage) =>
      inWorld({ ...stage, schema: schemaOf(stage.hook) }, async (world) => {
        const seen: unknown[] = [];
        await consumeOne(world, stage, { handlers: { noted: (e: any) => seen.push(e.data) } });
        return seen;
      }),
  },
  progress('retryKeys', new Error('No.'), (db: any, options: any) =>
    retryKeys(db, { ...options, all: true }),
  ),
  progress('deleteDeadLetters', new SkipEvent('No.'), (db: any, options: any) =>
    deleteDeadLetters(db, { ...options, all: true }),
  ),
  progress('reconcileGroup', new Error('No.'), (db: any, options: any) =>
    reconcileGroup(db, { ...options, producer: db }),
  ),
  {
    name: 'Broker.publish',
    kind: 'awaited',
    good() {},
    nonsense: [],
    play: scenario(async (world, { hook }) => {
      await world.publish();
      const broker = { ...world.broker, publish: hook };
      const relay = await world.relay({ broker, clock: hastyClock });
      await vi.waitUntil(() => relay.stats().sent + relay.stats().failures, UNTIL);
      expect(await relay.outbox()).toHaveLength(1 - relay.stats().sent);
      return relay.stats().sent;
    }),
  },
  {
    name: 'Broker.stats',
    kind: 'sync',
    good: () => ({ connected: true }),
    play: scenario(async (world, { hook }) => {
      await world.publish();
      const publish = vi.fn().mockRejectedValueOnce(new Error('Not yet.'));
      const relay = await world.relay({ broker: { ...world.broker, publish, stats: hook } });
      await relay.idle();
      expect(relay.stats().sent).toBe(1);
    }),
  },
  {
    name: 'Broker.backlog',
    kind: 'awaited',
    good: () => 7,
    play: scenario(async (world, { hook }) => {
      await world.consume({ broker: { ...world.broker, backlog: hook }, clock: hastyClock });
      const isOurs = (group: any) => group.stream === world.stream.name && group.running;
      return (await vi.waitUntil(async () => (await listGroups(world.db)).find(isOurs), UNTIL))
        .backlog;
    }),
  },
  {
    name: 'Broker.hasBeginning',
    kind: 'awaited',
    good: () => true,
    unlimited: AT_START,
    play: scenario((world, stage) =>
      consumeOne(world, stage, { broker: { ...world.broker, hasBeginning: stage.hook } }),
    ),
  },
  {
    name: 'Broker.subscribe',
    kind: 'awaited',
    good: () => ({ async close() {} }),
    unlimited: AT_START,
    play: scenario(async (world, { hook }) => {
      const consumer = await world.consume({ broker: { ...world.broker, subscribe: hook } });
      return consumer.stats().state;
    }),
  },
  {
    name: 'Subscription.close',
    kind: 'awaited',
    good() {},
    nonsense: [],
    unlimited: 'Stopping is awaited by its caller.',
    play: scenario(async (world, { hook }) => {
      const subscribe = async () => ({ close: hook });
      await (await world.consume({ broker: { ...world.broker, subscribe } })).stop();
    }),
  },
  {
    name: 'Subscription.limit',
    kind: 'listener',
    good() {},
    play: scenario((world, stage) => {
      async function subscribe(options: any) {
        const subscription = await world.broker.subscribe(options);
        return { close: () => subscription.close(), limit: stage.hook };
      }
      return consumeOne(world, stage, { broker: { ...world.broker, subscribe } });
    }),
  },
  {
    name: 'Delivery.extend',
    kind: 'listener',
    good() {},
    play: scenario((world, stage) => {
      const extend = vi.fn(stage.hook);
      const subscribe = (options: any) =>
        world.broker.subscribe({
          ...options,
          ackTimeout: 60_000,
          onMessages: (all) =>
            options.onMessages(
              all.map((one) => ({ body: one.body, ack: () => one.ack(), extend })),
            ),
        });
      const noted = () => vi.waitUntil(() => extend.mock.calls.length, UNTIL);
      const slow = { handlers: { noted }, handlerTimeout: '1m', clock: hastyClock };
      return consumeOne(world, stage, { ...slow, broker: { ...world.broker, subscribe } });
    }),
  },
  {
    name: 'Delivery.ack',
    kind: 'listener',
    good() {},
    play: scenario(async (world, { hook }) => {
      const consumer = await world.consume({ broker: withAck(world, hook) });
      await world.send('a');
      await vi.waitUntil(() => consumer.stats().handled, UNTIL);
      await consumer.stop();
      return consumer.stats().handled;
    }),
  },
]);
