import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect, createServer as createTcpServer, type LookupFunction } from 'node:net';
import { promisify } from 'node:util';
import { manualClock } from 'trysail/testing';
import { Agent } from 'undici';
import { describe, expect, it, onTestFinished } from 'vitest';
import { clientFor, drop, failure, hang, listen, lookupOf, ok, reply, serve } from './support.js';

const reason = new Error('no longer wanted');

describe('an abort', () => {
  it('is noticed while queued, and that request is never sent', async () => {
    const held: ServerResponse[] = [];
    const server = await serve((response) => held.push(response), ok);
    const client = clientFor(server, { connections: 1 });
    const controller = new AbortController();
    const first = client.get('/first');
    const queued = failure(client.post('/queued', { signal: controller.signal }));
    const last = client.get('/last');
    await expect.poll(() => [held.length, client.stats().connections.queued]).toEqual([1, 2]);
    controller.abort(reason);
    expect(await queued).toBe(reason);
    held[0]?.end();
    await Promise.all([first, last]);
    expect(server.received.map(({ url }) => url)).toEqual(['/first', '/last']);
  });

  it('is noticed during a look-up, whose late answer opens nothing', async () => {
    const server = await serve(ok);
    const answers: (() => void)[] = [];
    const lookup: LookupFunction = (...asked) =>
      answers.push(() => lookupOf(() => ['127.0.0.1'])(...asked));
    const client = clientFor(
      { url: `http://service.test:${server.port}` },
      { lookup, connections: 1 },
    );
    const controller = new AbortController();
    const aborted = failure(client.post('/aborted', { signal: controller.signal }));
    const next = client.get('/next');
    controller.abort(reason);
    expect(await aborted).toBe(reason);
    await expect.poll(() => answers.length).toBe(2);
    for (const answer of answers) answer();
    await next;
    expect([server.counts.accepted, server.received.length]).toEqual([1, 1]);
  });
});

it('counts a handshake that hangs as not run, closes it, and opens the breaker', async () => {
  const silent = await listen(createTcpServer((socket) => socket.resume()));
  const clock = manualClock();
  const options = { clock, retry: false, circuitBreaker: { consecutiveFailures: 1 } } as const;
  const client = clientFor(
    { url: `https://127.0.0.1:${silent.port}` },
    { ...options, attemptTimeout: '1s' },
  );
  const failed = failure(client.post('/'));
  await expect.poll(() => silent.sockets.size).toBe(1);
  await clock.advance('1s');
  expect(await failed).toMatchObject({ code: 'TIMEOUT', outcome: 'not-run' });
  await expect.poll(() => silent.sockets.size).toBe(0);
  expect(client.policy.circuitBreaker?.state).toBe('open');
});

it('counts a timeout in the queue as not run, and not against the breaker', async () => {
  const [server, clock] = [await serve(hang), manualClock()];
  const client = clientFor(server, {
    clock,
    connections: 1,
    retry: false,
    circuitBreaker: { consecutiveFailures: 1 },
  });
  const sent = failure(client.post('/'));
  const queued = failure(client.post('/', { timeout: '1s' }));
  await expect.poll(() => server.received.length).toBe(1);
  await clock.advance('1s');
  expect(await queued).toMatchObject({ code: 'TIMEOUT', outcome: 'not-run' });
  expect(client.policy.circuitBreaker?.state).toBe('closed');
  await clock.advance('9s');
  expect(await sent).toMatchObject({ code: 'TIMEOUT', outcome: 'unknown' });
});

describe('when the server closes an idle socket', () => {
  it('before it is reused, a POST goes on a new one', async () => {
    const server = await serve(ok);
    const client = clientFor(server, { retry: false });
    await client.get('/');
    for (const socket of server.sockets) socket.destroy();
    await expect.poll(() => client.stats().connections.open).toBe(0);
    expect((await client.post('/')).status).toBe(200);
  });

  it('just as it is reused, a GET is retried on a new one, however many are stale', async () => {
    const stale = new Set<object>();
    const server = await serve((...given) => (stale.has(given[1].socket) ? drop : ok)(...given));
    const client = clientFor(server);
    await Promise.all(Array.from({ length: 8 }, () => client.get('/')));
    for (const socket of server.sockets) stale.add(socket);
    expect((await client.get('/')).status).toBe(200);
    expect([stale.size, server.received.length]).toEqual([8, 10]);
  });

  it('just as it is reused, a POST is in doubt and is not repeated', async () => {
    const server = await serve(ok, drop, ok);
    const client = clientFor(server);
    await client.get('/');
    expect(await failure(client.post('/'))).toMatchObject({ outcome: 'unknown' });
    expect([server.counts.accepted, server.received.length]).toEqual([1, 2]);
  });
});

describe('DNS', () => {
  it.each([1, 2, 8])(
    'a changed answer takes effect under constant load on %i connections',
    async (connections) => {
      const named = (name: string) => createServer((_, response) => response.end(name));
      const before = await listen(named('before'));
      await listen(named('after'), '127.0.0.2', before.port);
      const clock = manualClock();
      let address = '127.0.0.1';
      const lookup = lookupOf(() => [address]);
      const client = clientFor(
        { url: `http://service.test:${before.port}` },
        { clock, lookup, connections, retry: false },
      );
      let answers: unknown[] = [];
      let loaded = true;
      const load = Array.from({ length: 10 }, async () => {
        while (loaded) {
          const { data } = await client.post('/');
          answers.push(data);
        }
      });
      await expect.poll(() => client.stats().connections.opened).toBe(connections);
      address = '127.0.0.2';
      for (let second = 0; second < 30; second++) {
        await clock.advance('1s');
        answers = [];
        await expect.poll(() => answers.length, { interval: 1 }).toBeGreaterThan(20);
      }
      await expect.poll(() => before.sockets.size).toBe(0);
      loaded = false;
      await Promise.all(load);
      expect(answers.at(-1)).toBe('after');
    },
  );

  it('tries the next address when one is dead', async () => {
    const server = await serve(ok);
    const lookup = lookupOf(() => ['127.0.0.2', '127.0.0.1']);
    const client = clientFor(
      { url: `http://service.test:${server.port}` },
      { lookup, retry: false },
    );
    expect((await client.post('/')).status).toBe(200);
  });

  it('counts a failed look-up as not run', async () => {
    const missing = Object.assign(new Error('getaddrinfo ENOTFOUND'), { code: 'ENOTFOUND' });
    const lookup: LookupFunction = (_name, _options, done) => setImmediate(() => done(missing, []));
    const error = await failure(clientFor({ url: 'http://service.test' }, { lookup }).post('/'));
    expect(error).toMatchObject({ outcome: 'not-run', cause: missing });
  });
});

it('checks certificates, and takes a private authority and a client certificate', async () => {
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=test';
  const pem = execFileSync(
    'openssl',
    [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'],
    { stdio: 'pipe' },
  );
  const tls = { key: pem, cert: pem, ca: pem };
  const { port } = await listen(
    createSecureServer({ ...tls, requestCert: true }, (_, response) => response.end('hello')),
  );
  const server = { url: `https://127.0.0.1:${port}` };
  expect((await clientFor(server, { tls }).get('/')).data).toBe('hello');
  expect(await failure(clientFor(server).post('/'))).toMatchObject({
    outcome: 'not-run',
    cause: { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' },
  });
});

it('tunnels through a proxy, whose password the server never sees', async () => {
  const server = await serve(ok);
  const tunnels: unknown[] = [];
  const proxy = await listen(
    createServer().on('connect', (request, socket) => {
      tunnels.push([request.url, request.headers['proxy-authorization']]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(server.port, '127.0.0.1').on('error', () => {})).pipe(socket);
    }),
  );
  const client = clientFor(server, { proxy: proxy.url.replace('//', '//user:secret@') });
  await client.get('/');
  await client.post('/', { json: 1 });
  expect(tunnels).toEqual([[`127.0.0.1:${server.port}`, `Basic ${btoa('user:secret')}`]]);
  expect(server.received.map(({ headers }) => headers['proxy-authorization'])).toEqual([
    undefined,
    undefined,
  ]);
  expect(client.stats().connections).toMatchObject({ open: 1, opened: 1 });
});

it("sends through the user's dispatcher, and leaves it open", async () => {
  const server = await serve(reply(503), ok);
  const dispatcher = new Agent();
  onTestFinished(() => dispatcher.destroy());
  const connected = once(dispatcher, 'connect');
  const client = clientFor(server, { dispatcher });
  expect((await client.get('/')).data).toEqual({ ok: true });
  await Promise.all([connected, client.close()]);
  expect([dispatcher.closed, dispatcher.destroyed]).toEqual([false, false]);
});

it('lets a process exit without close()', async () => {
  const server = await serve(ok);
  const script = `const { httpClient } = await import('trysail/http');
    console.log((await httpClient({ baseUrl: '${server.url}', timeout: '1h', attemptTimeout: '1h', connectionLifetime: '1h' }).get('/')).status + '')`;
  const args = ['--import', 'tsx', '--input-type=module', '--eval', script];
  expect((await promisify(execFile)(process.execPath, args)).stdout).toBe('200\n');
});
