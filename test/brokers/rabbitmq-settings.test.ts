import { connect, type Options } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { Broker, Delivery } from '../../src/events/brokers/broker.js';
import {
  type RabbitmqBrokerOptions,
  rabbitmqBroker,
} from '../../src/events/brokers/rabbitmq/index.js';
import { describeWith } from '../support/describe-with.js';
import { startRabbitmq } from '../support/rabbitmq.js';
import type { TestServer } from '../support/server.js';
import {
  closing,
  freshStream,
  listen,
  recordingLogger,
  refusal,
  send,
  testConformance,
} from './support.js';

const QUORUM = { 'x-queue-type': 'quorum' };
const STREAM = { 'x-queue-type': 'stream' };
const policies = {
  '\\.strict$': { 'delivery-limit': 2 },
  '\\.short$': { 'max-length': 1 },
};

function testSettings(program: 'rabbitmq' | 'rabbitmq4'): void {
  let server: TestServer;
  beforeAll(async () => {
    server = await startRabbitmq({ program, policies });
  });
  afterAll(() => server?.stop());

  const open = (options?: Partial<RabbitmqBrokerOptions>) =>
    closing(rabbitmqBroker({ url: server.url, logger: recordingLogger(), ...options }));
  async function operator() {
    const connection = await connect(server.url);
    onTestFinished(() => connection.close());
    return (await connection.createConfirmChannel()).on('error', () => {});
  }
  /** Makes the queue of a new stream's group, or with no suffix its history, as a user would. */
  async function make(options: Options.AssertQueue, suffix = '.listeners'): Promise<string> {
    const stream = freshStream();
    await (await operator()).assertQueue(`trysail.${stream}${suffix}`, options);
    return stream;
  }
  const join = (
    broker: Broker,
    stream: string,
    onMessages: (some: Delivery[]) => void,
    group = 'listeners',
  ) => broker.subscribe({ stream, group, prefetch: 1, ackTimeout: 300_000, onMessages });

  if (program === 'rabbitmq4') testConformance(() => rabbitmqBroker({ url: server.url }));

  test.for([
    ["the server's default", 'listeners', QUORUM],
    ['an argument', 'listeners', { ...QUORUM, 'x-delivery-limit': 3 }],
    ['a policy', 'strict', undefined],
  ] as const)('keeps a message past the delivery limit of %s', async ([, group, settings]) => {
    const broker = await open();
    const stream = settings ? await make({ arguments: settings }) : freshStream();
    const marks: boolean[] = [];
    await join(
      broker,
      stream,
      (deliveries) => {
        // RabbitMQ 3.10 can exceed the prefetch just after it drops a message.
        for (const delivery of deliveries)
          if (marks.push(delivery.redelivered) < 45) delivery.release();
      },
      group,
    );
    await send(broker, stream, 'precious');
    await expect.poll(() => marks.slice(0, 45)).toEqual([false, ...Array(44).fill(true)]);
  });

  test('keeps a message that one member after another takes with it', async () => {
    const [broker, stream] = [await open(), freshStream()];
    await send(broker, stream, 'precious');
    for (let round = 1; round <= 6; round++) {
      const member = await join(broker, stream, () => {}, 'strict');
      await expect.poll(() => broker.stats().delivered).toBeGreaterThanOrEqual(round);
      await member.close();
    }
  });

  test.for<Options.AssertQueue>([
    {},
    { durable: true, maxPriority: 5, deadLetterExchange: '' },
    { arguments: { ...QUORUM, 'x-single-active-consumer': true, 'x-expires': 60_000 } },
    { arguments: { ...QUORUM, 'x-max-length': 100, 'x-overflow': 'reject-publish' } },
    // As version 0.1 made it.
    { arguments: { ...QUORUM, 'x-delivery-limit': 1e9, 'x-message-ttl': 604_800_000 } },
  ])('works with a queue of %j', async (options) => {
    const [logger, stream] = [recordingLogger(), await make(options)];
    const broker = await open({ logger });
    const listener = await listen(broker, stream);
    await send(broker, stream, 'one', 'two');
    await expect.poll(listener.bodies).toEqual(['one', 'two']);
    expect(logger.lines).toEqual([]);
  });

  test.for<[object, RegExp]>([
    [{ ...QUORUM, 'x-max-length': 5 }, /x-max-length.*reject-publish/],
    [{ 'x-max-length-bytes': 5000, 'x-overflow': 'drop-head' }, /x-max-length-bytes/],
    [{ ...QUORUM, 'x-delivery-limit': 1 }, /x-delivery-limit/],
    [STREAM, /is a stream/],
  ])('refuses a queue of %j', async ([settings, reason]) => {
    const stream = await make({ arguments: settings });
    await expect(listen(await open(), stream)).rejects.toMatchObject(refusal(reason));
  });

  test('refuses a queue that would be deleted at a change of limit', async () => {
    const stream = await make({ autoDelete: true });
    await expect(listen(await open(), stream)).rejects.toMatchObject(refusal(/auto-delete/));
  });

  test('refuses a history that is no stream, and takes nothing from it', async () => {
    const [broker, stream, channel] = [await open(), await make({}, ''), await operator()];
    channel.sendToQueue(`trysail.${stream}`, Buffer.from('theirs'));
    await channel.waitForConfirms();
    await expect(send(broker, stream, 'one')).rejects.toMatchObject(refusal(/not a stream/));
    await expect(listen(broker, stream)).rejects.toMatchObject(refusal(/not a stream/));
    expect((await channel.checkQueue(`trysail.${stream}`)).messageCount).toBe(1);
  });

  test("fails a publish that a policy's length limit has no room for, and drops nothing", async () => {
    const [broker, stream] = [await open(), freshStream()];
    await (await join(broker, stream, () => {}, 'short')).close();
    const fill = async () => {
      for (const body of 'abcdefghij') await send(broker, stream, body);
    };
    await expect(fill()).rejects.toThrow(/is full/);
    await expect.poll((await listen(broker, stream, { group: 'short' })).bodies).toContain('a');
  });

  test('fails a long publish of which only the first message is turned down', async () => {
    const limit = { 'x-max-length-bytes': 100_000, 'x-overflow': 'reject-publish' };
    const [broker, stream] = [await open(), await make({ arguments: limit })];
    await (await join(broker, stream, () => {})).close();
    const bodies = ['x'.repeat(200_000), ...Array<string>(4999).fill('x')];
    await expect(send(broker, stream, ...bodies)).rejects.toThrow(/is full/);
  });

  test('keeps apart the names that would be one on NATS', async () => {
    const [shop, shopEu] = [await open({ prefix: 'shop' }), await open({ prefix: 'shop_eu' })];
    const names = [
      [shop, 'eu_orders', 'a'],
      [shopEu, 'orders', 'a'],
      [shop, 'eu', 'orders_a'],
      [shop, 'lock', 'filled'],
    ] as const;
    for (const [broker, stream] of names) await send(broker, stream, stream);
    for (const [broker, stream, group] of names) {
      await expect.poll((await listen(broker, stream, { group })).bodies).toEqual([stream]);
    }
  });

  describe('retention', () => {
    const SEGMENTS = { ...STREAM, 'x-stream-max-segment-size-bytes': 20_000_000 };

    test.for([
      [undefined, false, {}],
      ['1s', undefined, { 'x-max-age': '604800s' }],
      [false, '1h', { 'x-max-age': '3600s' }],
    ] as const)(
      "is the publisher's when a reader with %s came before one with %s",
      async ([reader, publisher, age]) => {
        const [stream, broker] = [freshStream(), await open({ retention: reader })];
        expect(await broker.hasBeginning(stream)).toBe(true);
        const early = await listen(broker, stream);
        await send(await open({ retention: publisher }), stream, 'one');
        // The server refuses a declaration that differs from the queue.
        await (await operator()).assertQueue(`trysail.${stream}`, {
          arguments: { ...SEGMENTS, ...age },
        });
        for (const { bodies } of [early, await listen(broker, stream, { group: 'late' })]) {
          await expect.poll(bodies).toEqual(['one']);
        }
      },
    );

    test('discards unread messages by their own stream, not by the reader', async () => {
      const [hasty, keeper] = [await open({ retention: '1s' }), await open({ retention: false })];
      const [kept, brief] = [freshStream(), freshStream()];
      await (await join(hasty, kept, () => {})).close();
      await (await join(keeper, brief, () => {})).close();
      await send(keeper, kept, 'one');
      await send(hasty, brief, 'one');
      await expect.poll(() => keeper.backlog(brief, 'listeners')).toBe(0);
      await expect.poll((await listen(hasty, kept)).bodies).toEqual(['one']);
    });

    test("keeps a history that holds another producer's messages, and says so", async () => {
      const [logger, stream, channel] = [recordingLogger(), freshStream(), await operator()];
      await listen(await open(), stream);
      channel.publish(`trysail.${stream}`, '', Buffer.from('theirs'));
      await channel.waitForConfirms();
      const broker = await open({ retention: false, logger });
      await send(broker, stream, 'ours');
      await expect
        .poll((await listen(broker, stream, { group: 'late' })).bodies)
        .toEqual(['theirs', 'ours']);
      expect(logger.lines.join()).toMatch(/another retention/);
    });

    test("is reported when a group's queue has a shorter one", async () => {
      const [logger, stream] = [
        recordingLogger(),
        await make({ arguments: { ...QUORUM, 'x-message-ttl': 5000 } }),
      ];
      await listen(await open({ logger }), stream);
      expect(logger.lines.join()).toMatch(/x-message-ttl.*5000/s);
    });
  });

  if (program === 'rabbitmq4') {
    test("carries on after the server's consumer timeout, and logs it", async () => {
      const [logger, stream] = [
        recordingLogger(),
        await make({ arguments: { ...QUORUM, 'x-consumer-timeout': 200 } }),
      ];
      const broker = await open({ logger });
      await join(broker, stream, () => {});
      await send(broker, stream, 'held');
      await expect.poll(() => broker.stats().delivered).toBeGreaterThan(1);
      expect(logger.lines.join()).toMatch(/acknowledgement.*timed out/);
    });
  }
}

describeWith('rabbitmq', 'rabbitmqBroker on a RabbitMQ 3 that others set up', () =>
  testSettings('rabbitmq'),
);
describeWith('rabbitmq4', 'rabbitmqBroker on RabbitMQ 4', () => testSettings('rabbitmq4'));
