import { once } from 'node:events';
import { type ClientHttp2Session, connect, createServer } from 'node:http2';
import { get } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { serve } from '@hono/node-server';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { memoryStore } from 'trysail';
import { gracefulShutdown, idempotency } from 'trysail/fastify';
import * as forHono from 'trysail/hono';
import { expect, it, onTestFinished } from 'vitest';
import { makeCertificate } from '../brokers/certificate.js';
import { listenTwice } from './support/localhost.js';
import { gate, quietLogger } from './support/requests.js';

const LOOPBACK = { port: 0, host: '127.0.0.1' };
const options = () => ({ delay: 0, signals: [], logger: quietLogger() });
const CLEAN = { clean: true, dropped: 0, errors: [] };

function open(url: string, ca?: string): ClientHttp2Session {
  const session = connect(url, { ca }).on('error', () => {});
  onTestFinished(() => session.destroy());
  return session;
}

/** A Fastify application whose one handler waits until a test lets it answer. */
function slowApplication(more: object = {}) {
  const { opened, open: answer } = gate();
  const steps: string[] = [];
  const app = Fastify({ http2: true, ...more });
  app.addHook('onClose', async () => void steps.push('closed'));
  app.get('/', async () => {
    steps.push('began');
    await opened;
    steps.push('answered');
    return 'done';
  });
  return { app, steps, answer };
}

it('drains a Fastify HTTP/2 application, with busy and idle sessions', async () => {
  const { app, steps, answer } = slowApplication();
  const shutdown = gracefulShutdown(app, options());
  const url = await app.listen(LOOPBACK);
  const [busy, idle] = [open(url), open(url)];
  const answers = Promise.all([text(busy.request()), text(busy.request())]);
  await expect.poll(() => shutdown.stats()).toMatchObject({ connections: 2, requests: 2 });

  const stopped = shutdown.stop();
  await Promise.all([once(busy, 'goaway'), once(idle, 'close')]);
  expect(shutdown.stats().state).toBe('draining');
  answer();
  expect([await answers, await stopped]).toEqual([['done', 'done'], CLEAN]);
  expect(steps.slice(2)).toEqual(['answered', 'answered', 'closed']);
});

it("drains the sessions at every address of Fastify's localhost", async () => {
  const { app, steps, answer } = slowApplication();
  const shutdown = gracefulShutdown(app, options());
  const urls = await listenTwice(app);
  const answers = Promise.all(urls.map((url) => text(open(url).request())));
  await expect.poll(() => steps.length).toBe(2);
  const stopped = shutdown.stop();
  await expect.poll(() => app.server.listening).toBe(false);
  answer();
  expect([await answers, await stopped]).toEqual([['done', 'done'], CLEAN]);
});

it('waits for a handler whose client has cancelled its stream', async () => {
  const { app, steps, answer } = slowApplication();
  const shutdown = gracefulShutdown(app, { ...options(), drainTimeout: '1h' });
  const session = open(await app.listen(LOOPBACK));
  session.request().on('error', () => {});
  await expect.poll(() => steps).toEqual(['began']);
  session.destroy();
  const stopped = shutdown.stop();
  await expect.poll(() => shutdown.stats().connections).toBe(0);
  expect(shutdown.stats()).toMatchObject({ state: 'draining', requests: 1 });
  answer();
  expect([await stopped, steps]).toEqual([CLEAN, ['began', 'answered', 'closed']]);
});

it('cuts a stream off at drainTimeout, and says so', async () => {
  const { app, steps } = slowApplication();
  const shutdown = gracefulShutdown(app, { ...options(), drainTimeout: 50 });
  const stream = open(await app.listen(LOOPBACK)).request();
  const cut = new Promise((resolve) =>
    stream
      .on('error', () => {})
      .on('close', resolve)
      .resume(),
  );
  await expect.poll(() => steps).toEqual(['began']);
  expect(await shutdown.stop()).toEqual({ clean: false, dropped: 1, errors: [] });
  await cut;
});

it('drains HTTP/1 and HTTP/2 on one port', async () => {
  const { key, cert, remove } = makeCertificate();
  onTestFinished(remove);
  const { app, steps, answer } = slowApplication({ https: { key, cert, allowHTTP1: true } });
  const shutdown = gracefulShutdown(app, options());
  const url = await app.listen(LOOPBACK);
  const session = open(url, cert);
  const answers = Promise.all([
    text(session.request()),
    once(get(url, { ca: cert, agent: false }), 'response').then(([response]) => text(response)),
  ]);
  await expect.poll(() => steps.length).toBe(2);
  expect(shutdown.stats()).toMatchObject({ connections: 2, requests: 2 });
  const stopped = shutdown.stop();
  await once(session, 'goaway');
  answer();
  expect([await answers, await stopped]).toEqual([['done', 'done'], CLEAN]);
});

it("drains Hono's HTTP/2 server", async () => {
  const { opened, open: answer } = gate();
  const { fetch } = new Hono().get('/', (c) => opened.then(() => c.text('done')));
  const server = serve({ fetch, createServer, port: 0, hostname: LOOPBACK.host });
  const shutdown = forHono.gracefulShutdown(server, options());
  await once(server, 'listening');
  const session = open(`http://${LOOPBACK.host}:${(server.address() as AddressInfo).port}`);
  const answered = text(session.request());
  await expect.poll(() => shutdown.stats().requests).toBe(1);
  const stopped = shutdown.stop();
  await once(session, 'goaway');
  answer();
  expect([await answered, await stopped]).toEqual(['done', CLEAN]);
});

it('keeps the answer of a keyed request whose stream was cancelled', async () => {
  const keys = idempotency({ scope: () => 'alice', store: memoryStore() });
  const app = Fastify({ http2: true });
  await app.register(keys as never);
  app.post('/', async (_request, reply) => once(reply.raw, 'close').then(() => 'done'));
  const session = open(await app.listen(LOOPBACK));
  onTestFinished(() => (session.destroy(), app.close()));
  const post = () => session.request({ ':method': 'POST', 'idempotency-key': 'k' }).end();
  const first = post();
  await expect.poll(() => keys.stats().running).toBe(1);
  first.close();
  await expect.poll(() => keys.stats().running).toBe(0);
  expect(await text(post())).toBe('done');
});
