import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import {
  type RabbitmqBrokerOptions,
  rabbitmqBroker,
} from '../../src/events/brokers/rabbitmq/index.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { closing, freshStream, listen, recordingLogger, send } from '../brokers/support.js';
import { describeWith } from '../support/describe-with.js';
import { startRabbitmq } from '../support/rabbitmq.js';
import type { TestServer } from '../support/server.js';
import { socketsTo } from './sockets.js';

describeWith('rabbitmq', 'rabbitmqBroker', () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startRabbitmq();
  });
  afterAll(() => server?.stop());

  async function startProxy() {
    const proxy = await startFaultProxy({ target: server.url });
    onTestFinished(() => proxy.stop());
    return proxy;
  }
  const open = (url: string, options?: Partial<RabbitmqBrokerOptions>) =>
    closing(rabbitmqBroker({ url, logger: recordingLogger(), ...options }));

  it.each(['365d', '36500d'] as const)('takes a retention of %s', async (retention) => {
    const [broker, stream] = [await open(server.url, { retention }), freshStream()];
    await send(broker, stream, 'kept');
    await expect.poll((await listen(broker, stream)).bodies).toEqual(['kept']);
  });

  it('fails a publish whose confirmation is lost, and takes it again', async () => {
    const [proxy, stream] = [await startProxy(), freshStream()];
    const broker = await open(proxy.url);
    await send(broker, stream, 'first');
    proxy.loseReply({ to: 'second' });
    await expect(send(broker, stream, 'second')).rejects.toMatchObject({
      code: 'BROKER_UNAVAILABLE',
    });
    await expect.poll(() => send(broker, stream, 'second')).toBeUndefined();
    await expect.poll((await listen(broker, stream)).bodies).toEqual(['first', 'second', 'second']);
  });

  it('gives up on a silent server while it has more to write than the socket takes, and leaves no socket', async () => {
    const [broker, stream] = [await open(server.url, { timeout: '4s' }), freshStream()];
    await expect.poll(() => send(broker, stream, 'first')).toBeUndefined();
    server.freeze();
    onTestFinished(() => server.thaw());
    await expect(
      send(broker, stream, ...Array<string>(30).fill('x'.repeat(1_000_000))),
    ).rejects.toThrow();
    await expect.poll(() => broker.stats().connected).toBe(false);
    await broker.close();
    await expect.poll(() => socketsTo(server.port)).toBe(0);
  });
});
