import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:http2';
import { text } from 'node:stream/consumers';
import { getRequestListener } from '@hono/node-server';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { memoryStore, Refusal } from 'trysail';
import * as forFastify from 'trysail/fastify';
import * as forHono from 'trysail/hono';
import { expect, it, onTestFinished } from 'vitest';
import { running } from './support/express.js';
import { listenTwice } from './support/localhost.js';
import { gate, quietLogger, send } from './support/requests.js';

const headers = { 'idempotency-key': 'k', 'content-type': 'application/json' };
const single = { min: 1, max: 1, maxWait: 0 };
const keyed = () => ({ scope: () => 'alice', store: memoryStore() });

it("works under Fastify's inject, and sends a stored body through onSend hooks only once", async () => {
  const app = Fastify();
  const { shed, rateLimit, deadline, idempotency } = forFastify;
  for (const each of [
    shed(single),
    rateLimit({ limit: 9, per: '1h' }),
    deadline(),
    idempotency(keyed()),
  ])
    await app.register(each);
  app.addHook('onSend', async (_request, _reply, payload) => `{"data":${String(payload)}}`);
  let runs = 0;
  app.post('/', async () => ({ run: ++runs }));
  for (let attempt = 0; attempt < 3; attempt++) {
    expect((await app.inject({ method: 'POST', url: '/', headers, body: '{}' })).json()).toEqual({
      data: { run: 1 },
    });
  }
});

it("works under Hono's app.request, after another middleware has read the body", async () => {
  const { shed, rateLimit, deadline, idempotency } = forHono;
  let runs = 0;
  const app = new Hono()
    .use(async (c, next) => c.req.json().then(next))
    .use(shed(single), rateLimit({ limit: 9, per: '1h' }), deadline(), idempotency(keyed()))
    .post('/', async (c) => c.json({ run: ++runs, ...(await c.req.json()) }));
  const post = async (body: string) => app.request('/', { method: 'POST', headers, body });
  for (let attempt = 0; attempt < 3; attempt++)
    expect(await (await post('{"a":1}')).json()).toEqual({ run: 1, a: 1 });
  expect((await post('{"a":2}')).status).toBe(422);
});

it('keeps the answer of a Fastify handler that returns nothing after its client has left', async () => {
  const keys = forFastify.idempotency(keyed());
  const { opened, open } = gate();
  const app = Fastify().post('/work', { preHandler: keys }, async (request, reply) => {
    open();
    await once(request.socket, 'close');
    reply.code(204);
  });
  const url = await app.listen({ port: 0, host: '127.0.0.1' });
  onTestFinished(() => app.close());
  const leaving = new AbortController();
  const first = send(url, { key: 'k', signal: leaving.signal });
  await opened;
  leaving.abort();
  await expect(first).rejects.toThrow();
  await expect.poll(async () => (await send(url, { key: 'k' })).status).toBe(204);
  expect(keys.stats().started).toBe(1);
});

it.each(['url', 'signal', 'body'] as const)(
  'compares bodies on Hono after other middleware has read raw.%s',
  async (field) => {
    const app = new Hono()
      .use((c, next) => (c.req.raw[field] ? next() : Promise.resolve()))
      .use(forHono.idempotency(keyed()))
      .post('/work', async (c) => c.json(await c.req.json()));
    const server = await running(createServer(getRequestListener(app.fetch)));
    onTestFinished(() => server.close());
    for (const padding of ['', 'x'.repeat(300_000)]) {
      const key = `k${padding.length}`;
      expect((await send(server.url, { key, json: { padding, a: 1 } })).json).toEqual({
        padding,
        a: 1,
      });
      expect((await send(server.url, { key, json: { padding, a: 2 } })).status).toBe(422);
    }
  },
);

it("lets Fastify's error handlers pass a refusal on, give it a status, or answer it", async () => {
  const app = Fastify();
  await app.register(forFastify.problems());
  app.setErrorHandler((error, { url }, reply) => {
    if (url === '/rethrown') throw error;
    if (url === '/raw') return void reply.raw.writeHead(500).end();
    return reply.code(url === '/status' ? 409 : 500).send(url === '/answered' ? {} : error);
  });
  app.get('/*', () => Promise.reject(new Refusal('No.')));
  const urls = ['/rethrown', '/sent', '/status', '/answered', '/raw'];
  const answers = await Promise.all(urls.map((url) => app.inject(url)));
  expect(answers.map(({ statusCode }) => statusCode)).toEqual([422, 422, 409, 500, 500]);
});

it('frees no key for a 429 that a Fastify handler throws as a plain object', async () => {
  const keys = forFastify.idempotency({ ...keyed(), logger: quietLogger() });
  const app = Fastify().post('/', { preHandler: keys }, () => Promise.reject({ statusCode: 429 }));
  const post = () => app.inject({ method: 'POST', url: '/', headers, body: '{}' });
  expect((await post()).headers['x-request-outcome']).toBe('unknown');
  expect((await post()).json().code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
});

it('replays over HTTP/2', async () => {
  const app = Fastify({ http2: true });
  await app.register(forFastify.idempotency(keyed()) as never);
  let runs = 0;
  app.post('/', async () => ({ run: ++runs }));
  const session = connect(await app.listen({ port: 0, host: '127.0.0.1' }));
  onTestFinished(() => (session.destroy(), app.close()));
  for (const replayed of [undefined, 'true']) {
    const stream = session.request({ ':method': 'POST', ...headers }).end('{}');
    const [head] = await once(stream, 'response');
    expect([head['idempotent-replayed'], await text(stream)]).toEqual([replayed, '{"run":1}']);
  }
});

it("drains every address of Fastify's localhost, and closes the application where it is listed", async () => {
  const order: string[] = [];
  const { opened, open } = gate();
  const app = Fastify().addHook('onClose', async () => void order.push('application'));
  app.post('/work', async () => (order.push('began'), opened.then(() => order.push('answered'))));
  const urls = await listenTwice(app);
  const shutdown = forFastify.gracefulShutdown(app, {
    delay: 0,
    signals: [],
    close: [app, () => order.push('pool')],
  });
  const answers = urls.map((url) => send(url));
  await expect.poll(() => order.length).toBe(2);

  const stopped = shutdown.stop();
  await expect.poll(() => app.server.listening).toBe(false);
  open();
  await Promise.all(answers);
  expect((await stopped).clean).toBe(true);
  expect(order.slice(-3)).toEqual(['answered', 'application', 'pool']);
});
