import { outcomeOf } from 'trysail';
import { manualClock, startFaultProxy } from 'trysail/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { clientFor, deadAddress, drop, failure, hang, json, ok, reply, serve } from './support.js';

const mark = (value: string) => ({ 'x-request-outcome': value });
const REPLAYED = { 'idempotent-replayed': 'true' };

describe.each([
  ['a 500', reply(500), 'unknown', 3, 1],
  ['a 503', reply(503), 'unknown', 3, 1],
  ['a 408', reply(408), 'unknown', 3, 1],
  ['a reset', drop, 'unknown', 3, 1],
  ['a 501', reply(501), 'unknown', 1, 1],
  ['a 429', reply(429), 'not-run', 3, 3],
  ['a 503 marked as not run', reply(503, mark('not-run')), 'not-run', 3, 3],
  ['a 429 marked as unknown', reply(429, mark('unknown')), 'unknown', 3, 1],
  ['a 404', reply(404), 'refused', 1, 1],
  ['a 409', reply(409), 'refused', 1, 1],
  ['a 304', reply(304), 'refused', 1, 1],
  ['x-should-retry: false', reply(503, { 'x-should-retry': 'false' }), 'unknown', 1, 1],
])('after %s', (_, handler, outcome, idempotentTries, otherTries) => {
  it(`the outcome is ${outcome}, and only a safe retry is made`, async () => {
    const server = await serve(handler);
    const client = clientFor(server, { circuitBreaker: false });
    for (const verb of ['get', 'head', 'options', 'put', 'delete', 'post', 'patch'] as const) {
      expect(outcomeOf(await failure(client[verb]('/')))).toBe(outcome);
      const tries = server.received.filter(({ method }) => method === verb.toUpperCase());
      expect(tries).toHaveLength(
        verb === 'post' || verb === 'patch' ? otherTries : idempotentTries,
      );
    }
  });
});

it('retries a POST that could not connect', async () => {
  const client = clientFor({ url: await deadAddress() });
  const error = await failure(client.post('/'));
  expect(error).toMatchObject({ code: 'CONNECTION_FAILED', outcome: 'not-run' });
  expect([error.cause.code, client.stats().attempts]).toEqual(['ECONNREFUSED', 3]);
});

it('does not repeat a POST that timed out', async () => {
  const [server, clock] = [await serve(hang), manualClock()];
  const failed = failure(clientFor(server, { clock, attemptTimeout: '1s' }).post('/'));
  await expect.poll(() => server.received.length).toBe(1);
  await clock.advance('1s');
  expect(await failed).toMatchObject({ code: 'TIMEOUT', outcome: 'unknown' });
  await expect.poll(() => server.sockets.size).toBe(0);
});

it('lets a request say that it is idempotent, or is not', async () => {
  const server = await serve(reply(500));
  await failure(clientFor(server).post('/', { idempotent: true }));
  await failure(clientFor(server).put('/', { idempotent: false }));
  expect(server.received.map(({ method }) => method)).toEqual(['POST', 'POST', 'POST', 'PUT']);
});

it('lets classify overrule a status, and keeps its own reading otherwise', async () => {
  const server = await serve(reply(503), reply(429), ok);
  const classify = (error: any) => (error.status === 503 ? 'not-run' : undefined);
  expect((await clientFor(server).post('/', { classify })).status).toBe(200);
});

it('retries a POST once verify finds it absent, and ends one that it finds done', async () => {
  const server = await serve(drop, drop, json({ id: 7 }));
  const client = clientFor(server);
  const { data } = await client.post('/transfers', {
    verify: async (call) =>
      call.attempt === 1 ? { state: 'absent' } : { state: 'done', value: await client.get('/7') },
  });
  expect(data).toEqual({ id: 7 });
  expect(server.received.map(({ method }) => method)).toEqual(['POST', 'POST', 'GET']);
});

it.each([
  { 'retry-after': '3' },
  { 'retry-after': 'Sun, 06 Nov 1994 08:49:40 GMT', date: 'Sun, 06 Nov 1994 08:49:37 GMT' },
  { 'retry-after': 'Sunday, 06-Nov-94 08:49:40 GMT', date: 'Sun Nov  6 08:49:37 1994' },
])('waits as long as %j asks', async (headers) => {
  const [server, clock] = [await serve(reply(429, headers as {}), ok), manualClock()];
  const client = clientFor(server, { clock });
  const delays: number[] = [];
  client.policy.on('retried', ({ delay }) => delays.push(delay));
  const call = client.post('/');
  await expect.poll(() => delays).toEqual([3000]);
  await clock.advance('3s');
  expect((await call).status).toBe(200);
});

it('gives up at once when Retry-After is past the deadline', async () => {
  const client = clientFor(await serve(reply(429, { 'retry-after': '45' })));
  expect(await failure(client.get('/'))).toMatchObject({ status: 429, retryAfter: 45_000 });
});

describe('with idempotency keys', () => {
  const keysOf = (server: Awaited<ReturnType<typeof serve>>) =>
    server.received.map(({ headers }) => headers['idempotency-key']);

  it('retries a lost reply under the same key, and gives the next call another', async () => {
    const server = await serve(ok);
    const proxy = await startFaultProxy({ target: server.url });
    onTestFinished(() => proxy.stop());
    let made = 0;
    const headers = () => ({ 'idempotency-key': `changes-${made++}` });
    const client = clientFor(proxy, { idempotencyKeys: true, headers });
    proxy.loseReply();
    await client.post('/', { json: 1 });
    await client.patch('/', { json: 1 });
    const [first, retried, next] = keysOf(server);
    expect(first).toMatch(/^[\da-f-]{36}$/);
    expect([retried === first, next === first]).toEqual([true, false]);
  });

  it("sends the caller's key, but only retries if the server is said to honour keys", async () => {
    const server = await serve(reply(500));
    await failure(clientFor(server).post('/', { idempotencyKey: 'order 17' }));
    const keyed = clientFor(server, { idempotencyKeys: true });
    await failure(keyed.post('/', { headers: { 'Idempotency-Key': 'k' } }));
    expect(keysOf(server)).toEqual(['"order 17"', 'k', 'k', 'k']);
  });

  it.each([
    ['a mark', reply(409, mark('in-flight'))],
    ['Retry-After', reply(409, { 'retry-after': '0' })],
    ["Stripe's code", json({ error: { code: 'idempotency_key_in_use' } }, 409)],
  ])('keeps trying while %s shows the key in flight', async (_, inFlight) => {
    const server = await serve(inFlight, inFlight, ok);
    const client = clientFor(server, {
      idempotencyKeys: true,
      circuitBreaker: { consecutiveFailures: 2 },
    });
    expect((await client.post('/', { idempotencyKey: 'k' })).status).toBe(200);
  });

  it('keeps the doubt through an unmarked 409 and a later 401', async () => {
    const server = await serve(drop, reply(409), reply(401));
    const error = await failure(clientFor(server, { idempotencyKeys: true }).post('/'));
    expect([error.status, outcomeOf(error)]).toEqual([401, 'unknown']);
  });

  it("lets the key's stored refusal settle the doubt", async () => {
    const server = await serve(drop, reply(409, REPLAYED));
    const error = await failure(clientFor(server, { idempotencyKeys: true }).post('/'));
    expect([error.status, outcomeOf(error), server.received.length]).toEqual([409, 'refused', 2]);
  });

  it('does not ask again for a stored 500', async () => {
    const server = await serve(reply(500, REPLAYED));
    const error = await failure(clientFor(server, { idempotencyKeys: true }).post('/'));
    expect([outcomeOf(error), server.received.length]).toEqual(['unknown', 1]);
  });
});

it('does not let an uncaught error pass its not-run mark on', async () => {
  const error = await failure(clientFor(await serve(reply(503, mark('not-run')))).get('/'));
  expect(error.headers['x-request-outcome']).toBe('not-run');
  expect(Object.keys(error.headers)).not.toContain('x-request-outcome');
});
