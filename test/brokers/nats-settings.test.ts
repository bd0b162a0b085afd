import { setTimeout as pause } from 'node:timers/promises';
import { type ConsumerConfig, jetstreamManager, type StreamConfig } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type NatsBrokerOptions, natsBroker } from '../../src/events/brokers/nats/index.js';
import { describeWith } from '../support/describe-with.js';
import { startNats, startNatsCluster } from '../support/nats.js';
import type { TestServer } from '../support/server.js';
import { closing, freshStream, listen, recordingLogger, refusal, send } from './support.js';

const SECOND = 1e9;
const DAY = 86_400 * SECOND;

function clientsOf(server: () => TestServer) {
  const open = (options?: Partial<NatsBrokerOptions>) =>
    closing(natsBroker({ servers: server().url, logger: recordingLogger(), ...options }));
  async function operator() {
    const connection = await connect({ servers: server().url });
    onTestFinished(() => connection.close());
    const { streams, consumers } = await jetstreamManager(connection);
    const configOf = async (stream: string) => (await streams.info(`trysail_${stream}`)).config;
    /** Makes a stream, and its group if given one, as a user would. */
    async function make(config: Partial<StreamConfig>, group?: Partial<ConsumerConfig>) {
      const stream = freshStream();
      const name = `trysail_${stream}`;
      await streams.add({ name, subjects: [`trysail.${stream}`], ...config });
      const usual = { durable_name: 'listeners', ack_policy: 'explicit' } as const;
      if (group) await consumers.add(name, { ...usual, ...group });
      return stream;
    }
    return { connection, streams, consumers, configOf, make };
  }
  return { open, operator };
}

async function ownServer(config: string, jetstreamConfig?: string) {
  const server = await startNats({ config, jetstreamConfig });
  onTestFinished(() => server.stop());
  return clientsOf(() => server);
}

describeWith('nats', 'natsBroker on a server that others set up', () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startNats();
  });
  afterAll(() => server?.stop());
  const { open, operator } = clientsOf(() => server);

  test('refuses a stream whose name another prefix has taken', async () => {
    const [shop, shopEu] = [await open({ prefix: 'shop' }), await open({ prefix: 'shop_eu' })];
    await send(shop, 'eu_orders', 'private');
    const taken = refusal(/shop_eu_orders.*shop\.eu_orders.*prefix/);
    await expect(listen(shopEu, 'orders')).rejects.toMatchObject(taken);
    await expect(send(shopEu, 'orders', 'other')).rejects.toMatchObject(taken);
    await expect(shopEu.hasBeginning('orders')).rejects.toMatchObject(taken);
    await expect(shopEu.backlog('orders', 'listeners')).rejects.toMatchObject(taken);
    await expect.poll((await listen(shop, 'eu_orders')).bodies).toEqual(['private']);
  });

  test("keeps apart the streams that one of the user's takes with a wildcard", async () => {
    const [broker, { streams, connection }] = [await open({ prefix: 'wild' }), await operator()];
    await streams.add({ name: 'wild_orders', subjects: ['wild.>'] });
    await expect(send(broker, 'users', 'user')).rejects.toMatchObject(refusal(/wild\.users/));
    await connection.request('wild.users', 'user');
    await send(broker, 'orders', 'order');
    await expect.poll((await listen(broker, 'orders')).bodies).toEqual(['order']);
  });

  test('reads a mirror, which has no subject of its own', async () => {
    const [broker, stream, { streams }] = [await open(), freshStream(), await operator()];
    await send(broker, stream, 'one');
    await streams.add({ name: `copy_${stream}`, mirror: { name: `trysail_${stream}` } });
    const listener = await listen(await open({ prefix: 'copy' }), stream);
    await expect.poll(listener.bodies).toEqual(['one']);
  });

  test('publishes where a plain subscriber listened before the stream was made', async () => {
    const [broker, stream, { connection }] = [await open(), freshStream(), await operator()];
    connection.subscribe(`trysail.${stream}`);
    await connection.flush();
    await send(broker, stream, 'first');
    await expect.poll((await listen(broker, stream)).bodies).toEqual(['first']);
  });

  test("does not take a plain subscriber's reply for the stream's", async () => {
    const [broker, stream, { connection, streams }] = [
      await open(),
      freshStream(),
      await operator(),
    ];
    await send(broker, stream, 'first');
    connection.subscribe(`trysail.${stream}`, { callback: (_, sent) => void sent.respond('{}') });
    await streams.delete(`trysail_${stream}`);
    await expect(send(broker, stream, 'second')).rejects.toThrow(/other than the stream/);
  });

  test.for<[Partial<StreamConfig>, Partial<ConsumerConfig>]>([
    [{}, { max_bytes: 8_000_000 }],
    [{ max_msg_size: 500 }, { max_bytes: 1000 }],
    [{}, { max_batch: 3 }],
    [{}, { max_expires: SECOND / 1000 }],
    [{}, { max_ack_pending: 1 }],
    [{}, { inactive_threshold: SECOND / 20 }],
    [{}, { mem_storage: true }],
    [{ retention: 'workqueue' }, {}],
    [{ max_msgs: 100, max_bytes: 100_000, discard: 'new' }, {}],
  ])('works with a stream of %j and a consumer of %j', async ([config, group]) => {
    const [broker, { make, connection }] = [await open(), await operator()];
    const stream = await make(config, group);
    const bodies = Array.from({ length: 20 }, (_, index) => String(index).repeat(100));
    await send(broker, stream, ...bodies);
    await expect.poll((await listen(broker, stream)).bodies).toEqual(bodies);

    const pulls = connection.subscribe(`$JS.API.CONSUMER.MSG.NEXT.trysail_${stream}.*`);
    const started = performance.now();
    await pause(200);
    expect(pulls.getReceived()).toBeLessThan(3 + (performance.now() - started) / 40);
  });

  test.for<[Partial<StreamConfig>, RegExp]>([
    [{ storage: 'memory' }, /storage/],
    [{ retention: 'interest' }, /interest/],
    [{ no_ack: true }, /no_ack/],
    [{ max_msgs: 10 }, /max_msgs.*discard/],
    [{ max_bytes: 10_000 }, /max_bytes.*discard/],
    [{ max_msgs_per_subject: 1, discard: 'new' }, /discard_new_per_subject/],
  ])('refuses a stream of %j', async ([config, reason]) => {
    const [broker, stream] = [await open(), await (await operator()).make(config)];
    await expect(send(broker, stream, 'one')).rejects.toMatchObject(refusal(reason));
    await expect(listen(broker, stream)).rejects.toMatchObject(refusal(reason));
  });

  test.for<Partial<ConsumerConfig>>([
    { max_deliver: 5 },
    { ack_policy: 'all' },
    { ack_policy: 'none' },
    { deliver_policy: 'new' },
    { headers_only: true },
    { deliver_subject: 'pushed' },
    { max_bytes: 1000 },
  ])('refuses a consumer of %j', async (group) => {
    const stream = await (await operator()).make({}, group);
    const reason = new RegExp(Object.keys(group).join());
    await expect(listen(await open(), stream)).rejects.toMatchObject(refusal(reason));
  });

  test('refuses a consumer that filters the subject out', async () => {
    const { streams, consumers } = await operator();
    await streams.add({ name: 'two_orders', subjects: ['two.orders', 'old.orders'] });
    const group = { durable_name: 'listeners', ack_policy: 'explicit' } as const;
    await consumers.add('two_orders', { ...group, filter_subject: 'old.orders' });
    const subscribing = listen(await open({ prefix: 'two' }), 'orders');
    await expect(subscribing).rejects.toMatchObject(refusal(/filter/));
  });

  test('fails a publish to a full stream, and loses nothing that it confirmed', async () => {
    const broker = await open();
    const stream = await (await operator()).make({ max_msgs: 1, discard: 'new' });
    await send(broker, stream, 'one');
    await expect(send(broker, stream, 'two')).rejects.toThrow(/maximum messages/);
    await expect.poll((await listen(broker, stream)).bodies).toEqual(['one']);
  });

  test('follows a limit that is set on a running consumer', async () => {
    const [broker, stream, { consumers }] = [await open(), freshStream(), await operator()];
    const listener = await listen(broker, stream, { prefetch: 4 });
    await consumers.update(`trysail_${stream}`, 'listeners', { max_batch: 2 });
    await send(broker, stream, ...'abcdefgh'.split(''));
    await expect.poll(listener.bodies).toHaveLength(8);
  });

  test("is not stopped by a foreign message of 20 MB, or the server's limit on batches", async () => {
    const own = await ownServer('max_payload: 32MB', 'limits { max_request_batch: 7 }');
    const [broker, stream] = [await own.open(), freshStream()];
    await send(broker, stream, 'x'.repeat(20_000_000), 'next');
    await listen(broker, stream);
    await expect.poll(() => broker.stats().delivered).toBe(2);
  });

  test('publishes with a login that may not look at the stream', async () => {
    const denied = '{ publish: { deny: "$JS.API.STREAM.>" } }';
    const users = `[{ user: admin, password: a }, { user: app, password: b, permissions: ${denied} }]`;
    const own = await ownServer(`authorization { users: ${users} }\nno_auth_user: admin`);
    const stream = await (await own.operator()).make({});
    await send(await own.open({ user: 'app', password: 'b' }), stream, 'one');
    await expect.poll((await listen(await own.open(), stream)).bodies).toEqual(['one']);
  });

  describe('retention', () => {
    test.for([
      [undefined, false, 0],
      ['2s', undefined, 7 * DAY],
      [false, '2s', 2 * SECOND],
    ] as const)(
      "is the publisher's when a reader with %s came before one with %s",
      async ([reader, publisher, age]) => {
        const stream = freshStream();
        await listen(await open({ retention: reader }), stream);
        await send(await open({ retention: publisher }), stream, 'one');
        await listen(await open({ retention: reader }), stream);
        expect((await (await operator()).configOf(stream)).max_age).toBe(age);
      },
    );

    test("is the publisher's after a reader has made a deleted stream again", async () => {
      const [stream, { streams, configOf }] = [freshStream(), await operator()];
      const publisher = await open({ retention: false });
      await send(publisher, stream, 'one');
      await streams.delete(`trysail_${stream}`);
      await listen(await open({ retention: '2s' }), stream);
      await send(publisher, stream, 'two');
      expect((await configOf(stream)).max_age).toBe(0);
    });

    test('is the longest of several publishers', async () => {
      const stream = freshStream();
      for (const retention of ['2s', '30d', '1h', undefined] as const) {
        await send(await open({ retention }), stream, 'one');
      }
      expect((await (await operator()).configOf(stream)).max_age).toBe(30 * DAY);
    });

    test('stays as an operator or an earlier version set it, which is logged', async () => {
      const [logger, { streams, configOf, make }] = [recordingLogger(), await operator()];
      const [tuned, released] = [freshStream(), await make({ max_age: DAY })];
      await send(await open(), tuned, 'one');
      await streams.update(`trysail_${tuned}`, { max_age: DAY });
      for (const stream of [tuned, released]) {
        await send(await open({ retention: false, logger }), stream, 'two');
        expect((await configOf(stream)).max_age).toBe(DAY);
        expect(logger.lines.at(-1)).toMatch(new RegExp(`another retention.*${stream}`, 's'));
      }
    });

    test('is reported when it has taken messages that a group had not read', async () => {
      const [logger, stream] = [recordingLogger(), freshStream()];
      const away = await open();
      await listen(away, stream);
      await away.close();
      const broker = await open({ retention: '200ms', logger });
      await send(broker, stream, 'one', 'two');
      await expect.poll(() => broker.backlog(stream, 'other')).toBe(0);
      await listen(broker, stream);
      expect(logger.lines.join()).toMatch(/discarded.*count: 2/s);
    });
  });
});

describeWith('nats', 'natsBroker on a cluster of three', () => {
  let servers: TestServer[] = [];
  beforeAll(async () => {
    servers = await startNatsCluster(3);
  });
  afterAll(() => Promise.all(servers.map((server) => server.stop())));
  const { open, operator } = clientsOf(() => servers[0]!);

  test('gives a stream the most copies that its users ask for', async () => {
    const [one, three, { configOf }] = [freshStream(), freshStream(), await operator()];
    await listen(await open(), one);
    await send(await open({ replicas: 1 }), one, 'one');
    await listen(await open({ replicas: 1 }), three);
    await send(await open(), three, 'one');
    await send(await open({ replicas: 1 }), three, 'two');
    expect((await configOf(three)).num_replicas).toBe(3);
    // Copies are never taken away, as one that has not caught up might be the one left.
    expect((await configOf(one)).num_replicas).toBe(3);
  });

  test('warns of a stream that has one copy', async () => {
    const logger = recordingLogger();
    await send(await open({ logger }), await (await operator()).make({}), 'one');
    expect(logger.lines.join()).toMatch(/fewer copies/);
  });

  test('keeps three copies by default, so a message outlives the server that led', async () => {
    const [broker, stream, { streams }] = [await open(), freshStream(), await operator()];
    await send(broker, stream, 'kept');
    const { config, cluster } = await streams.info(`trysail_${stream}`);
    expect(config.num_replicas).toBe(3);
    const leader = servers.find(({ port }) => cluster?.leader === `nats-${port}`)!;
    await leader.shutDown();
    const survivor = servers.find((server) => server !== leader)!;
    const reader = await vi.waitFor(() => open({ servers: survivor.url, timeout: '2s' }), 30_000);
    await expect
      .poll((await vi.waitFor(() => listen(reader, stream), 30_000)).bodies)
      .toEqual(['kept']);
  });
});

describeWith('nats', 'natsBroker on a cluster of two', () => {
  test('keeps two copies, says so, and does not settle for fewer than it was told', async () => {
    const servers = await startNatsCluster(2);
    for (const server of servers) onTestFinished(() => server.stop());
    const { open, operator } = clientsOf(() => servers[0]!);
    const [logger, stream] = [recordingLogger(), freshStream()];
    await send(await open({ logger }), stream, 'one');
    expect((await (await operator()).configOf(stream)).num_replicas).toBe(2);
    expect(logger.lines.join()).toMatch(/fewer copies/);
    await expect(send(await open({ replicas: 3 }), freshStream(), 'one')).rejects.toThrow(
      /peers|resources/,
    );
  });
});
