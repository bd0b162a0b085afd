// These fail if the client changes the private details that src/events/brokers/nats/sockets.ts reads.
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { natsBroker } from '../../src/events/brokers/nats/index.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { closing, freshStream, listen, recordingLogger, send } from '../brokers/support.js';
import { describeWith } from '../support/describe-with.js';
import { startNats } from '../support/nats.js';
import type { TestServer } from '../support/server.js';
import { socketsTo } from './sockets.js';

describeWith('nats', 'natsBroker on a link that fails', () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startNats();
  });
  afterAll(() => server?.stop());

  async function startProxy() {
    const proxy = await startFaultProxy({ target: server.url });
    onTestFinished(() => proxy.stop());
    return proxy;
  }
  const open = (servers: string) =>
    natsBroker({ servers, timeout: '3s', logger: recordingLogger() });
  const LARGE = Array<string>(30).fill('x'.repeat(1_000_000));

  it('stores a message once when its confirmation is lost', async () => {
    const [proxy, stream] = [await startProxy(), freshStream()];
    const broker = await closing(open(proxy.url));
    await send(broker, stream, 'first');
    const publish = () => broker.publish([{ stream, id: 'same', body: 'second' }]);
    proxy.loseReply({ to: 'second' });
    await expect(publish()).rejects.toMatchObject({ code: 'BROKER_UNAVAILABLE' });
    await expect.poll(publish).toBeUndefined();
    await expect.poll(() => broker.backlog(stream, 'listeners')).toBe(2);
    await expect.poll((await listen(broker, stream)).bodies).toEqual(['first', 'second']);
  });

  it('notices a silent server while it has more to write than the socket takes', async () => {
    const [broker, stream] = [await closing(open(server.url)), freshStream()];
    await send(broker, stream, 'first');
    server.freeze();
    onTestFinished(() => server.thaw());
    await expect(send(broker, stream, ...LARGE)).rejects.toThrow();
    await expect.poll(() => broker.stats().connected).toBe(false);
  });

  it('closes while it has more to write than the socket takes', async () => {
    const [broker, stream] = [await open(server.url), freshStream()];
    await listen(broker, stream);
    server.freeze();
    onTestFinished(() => server.thaw());
    await expect(send(broker, stream, ...LARGE)).rejects.toThrow();
    await broker.close();
    await expect.poll(() => socketsTo(server.port)).toBe(0);
  });

  it('leaves no socket when it is closed while it reconnects to a silent server', async () => {
    const proxy = await startProxy();
    const broker = await open(proxy.url);
    proxy.blackHole();
    proxy.cut();
    await expect.poll(() => proxy.stats().accepted).toBe(3);
    await broker.close();
    await expect.poll(() => socketsTo(proxy.port)).toBe(0);
  });

  it('leaves no socket when its first connection times out', async () => {
    const proxy = await startProxy();
    proxy.blackHole();
    await expect(open(proxy.url)).rejects.toMatchObject({ code: 'BROKER_UNAVAILABLE' });
    await expect.poll(() => socketsTo(proxy.port)).toBe(0);
  });

  it("reconnects and delivers when the process's clock steps back by an hour", async () => {
    const proxy = await startProxy();
    const [broker, stream] = [await closing(open(proxy.url)), freshStream()];
    await listen(broker, stream, { ackTimeout: 200, onMessages() {} });
    const now = Date.now.bind(Date);
    const stepped = vi.spyOn(Date, 'now').mockImplementation(() => now() - 3_600_000);
    onTestFinished(() => stepped.mockRestore());
    proxy.cut();
    await expect.poll(() => proxy.stats().accepted).toBe(2);
    await expect.poll(() => send(broker, stream, 'one')).toBeUndefined();
    await expect.poll(() => broker.stats().delivered).toBeGreaterThan(2);
  });
});
