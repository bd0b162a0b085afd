import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { startFaultProxy } from './fault-proxy.js';

async function echoBehindProxy() {
  const seen = { byServer: '' };
  const server = createServer((socket) => {
    socket.on('error', () => {}).on('data', (chunk) => (seen.byServer += chunk.toString()));
    socket.pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const proxy = await startFaultProxy({ target: `redis://user:pw@127.0.0.1:${port}/3` });
  onTestFinished(() => proxy.stop().then(() => void server.close()));
  const dial = () => {
    const client = { socket: connect(proxy.port, '127.0.0.1'), heard: '', error: '' };
    client.socket.on('data', (chunk) => (client.heard += chunk.toString()));
    client.socket.on('error', (error: NodeJS.ErrnoException) => (client.error = error.code ?? ''));
    return client;
  };
  return { proxy, seen, dial };
}

it('carries a large stream unchanged, and keeps the rest of the URL', async () => {
  const { proxy } = await echoBehindProxy();
  const sent = randomBytes(4 << 20);
  const echoed = await buffer(connect(proxy.port, '127.0.0.1').end(sent));
  expect(echoed.equals(sent)).toBe(true);
  expect(proxy.url).toBe(`redis://user:pw@127.0.0.1:${proxy.port}/3`);
  await expect.poll(() => proxy.stats()).toEqual({ accepted: 1, open: 0, repliesLost: 0 });
});

it('delays replies, and keeps their order when the delay ends', async () => {
  const { proxy, seen, dial } = await echoBehindProxy();
  const client = dial();
  const started = performance.now();
  proxy.delay('150ms');
  client.socket.write('a');
  await once(client.socket, 'data');
  expect(performance.now() - started).toBeGreaterThanOrEqual(150);
  client.socket.write('b');
  await expect.poll(() => seen.byServer).toBe('ab');
  proxy.heal();
  client.socket.write('c');
  await expect.poll(() => client.heard).toBe('abc');
});

it('resets open and new connections until healed', async () => {
  const { proxy, dial } = await echoBehindProxy();
  const before = dial();
  before.socket.write('a');
  await once(before.socket, 'data');
  proxy.reset();
  const during = dial();
  await expect.poll(() => [before.error, during.error]).toEqual(['ECONNRESET', 'ECONNRESET']);
  proxy.heal();
  const after = dial();
  after.socket.write('b');
  await expect.poll(() => after.heard).toBe('b');
});

it('carries nothing through a black hole until healed', async () => {
  const { proxy, seen, dial } = await echoBehindProxy();
  proxy.blackHole();
  const client = dial();
  client.socket.write('a');
  await expect.poll(() => proxy.stats().open).toBe(1);
  expect(seen.byServer).toBe('');
  proxy.heal();
  await expect.poll(() => client.heard).toBe('a');
});

it('loses the reply to the chosen request only, once', async () => {
  const { proxy, seen, dial } = await echoBehindProxy();
  proxy.loseReply({ to: 'COMMIT' });
  const first = dial();
  first.socket.write('BEGIN;');
  await once(first.socket, 'data');
  first.socket.write('COMMIT;');
  await expect.poll(() => first.error).toBe('ECONNRESET');
  expect([first.heard, seen.byServer]).toEqual(['BEGIN;', 'BEGIN;COMMIT;']);
  const second = dial();
  second.socket.write('COMMIT;');
  await expect.poll(() => second.heard).toBe('COMMIT;');
});

it('can leave the client waiting for the lost reply', async () => {
  const { proxy, dial } = await echoBehindProxy();
  proxy.loseReply({ hang: true });
  const client = dial();
  client.socket.write('a');
  await expect.poll(() => proxy.stats()).toEqual({ accepted: 1, open: 1, repliesLost: 1 });
  expect([client.heard, client.error]).toEqual(['', '']);
});

it('can deliver a request after its client has been cut off', async () => {
  const { proxy, seen, dial } = await echoBehindProxy();
  proxy.loseReply({ to: /commit/i, deliverAfter: '100ms' });
  const client = dial();
  client.socket.write('COMMIT;');
  await expect.poll(() => [client.error, seen.byServer]).toEqual(['ECONNRESET', 'COMMIT;']);
});

it('refuses a target without a port', async () => {
  await expect(startFaultProxy({ target: 'localhost' })).rejects.toThrow(/a URL with a port/);
});
