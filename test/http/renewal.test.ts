import type { HttpClientOptions } from 'trysail/http';
import { manualClock } from 'trysail/testing';
import { expect, it } from 'vitest';
import { clientFor, failure, json, ok, reply, serve } from './support.js';

/** A client that logs in through itself. Its clock stands still, so a call that waits for itself never ends. */
async function setUp(options: Partial<HttpClientOptions<never>> = {}, login = json('fresh')) {
  const server = await serve((response, request, count) => {
    const isValid = request.headers.authorization === 'fresh';
    const handler = request.url === '/down' ? reply(500) : isValid ? ok : reply(401);
    (request.url === '/login' ? login : handler)(response, request, count);
  });
  const clock = manualClock();
  let token = 'stale';
  const client = clientFor(server, {
    clock,
    headers: () => ({ authorization: token }),
    onUnauthorized: async () => {
      token = (await client.post<string>('/login')).data;
    },
    ...options,
  });
  return { client, clock, paths: () => server.received.map(({ url }) => url) };
}

it('fails at once when the renewal is itself answered with 401, and does not try that login again', async () => {
  const { client, paths } = await setUp({}, reply(401));
  expect(await failure(client.post('/orders'))).toMatchObject({
    code: 'HOOK_FAILED',
    outcome: 'not-run',
    cause: { status: 401 },
  });
  expect(paths()).toEqual(['/orders', '/login']);
});

it('renews while the requests that wait for it fill the bulkhead', async () => {
  const { client, paths } = await setUp({ bulkhead: { running: 2 } });
  await Promise.all([1, 2, 3].map(() => client.get('/orders')));
  expect(paths().filter((path) => path === '/login')).toHaveLength(1);
});

it("renews for a half-open breaker's only probe", async () => {
  const { client, clock } = await setUp({
    circuitBreaker: { consecutiveFailures: 1, probes: 1, openFor: '5s' },
  });
  await failure(client.post('/down'));
  await clock.advance('5s');
  await client.get('/orders');
  expect(client.policy.circuitBreaker?.state).toBe('closed');
});

it('renews for a call that close() is waiting for', async () => {
  const { client } = await setUp();
  const [response] = await Promise.all([client.get('/orders'), client.close()]);
  expect(response.status).toBe(200);
});

it('does not resend after a 401 that is marked as following the work', async () => {
  const server = await serve(reply(401, { 'x-request-outcome': 'unknown' }), ok);
  const error = await failure(clientFor(server, { onUnauthorized() {} }).post('/'));
  expect([error.outcome, server.received.length]).toEqual(['unknown', 1]);
});

it("lets the headers hook log in for a half-open breaker's only probe", async () => {
  let isExpired = false;
  const { client, clock } = await setUp({
    circuitBreaker: { consecutiveFailures: 1, openFor: '5s' },
    async headers({ url }): Promise<Record<string, string>> {
      if (!isExpired || url.endsWith('/login')) return {};
      return { authorization: (await client.post<string>('/login')).data };
    },
    retry: false,
  });
  await failure(client.post('/down'));
  isExpired = true;
  await clock.advance('5s');
  await client.get('/orders');
  expect(client.policy.circuitBreaker?.state).toBe('closed');
});

it('lets the headers hook log in while the requests that wait for it fill the bulkhead', async () => {
  let token: Promise<string> | undefined;
  const { client } = await setUp({
    bulkhead: { running: 1, queued: 5 },
    async headers({ url }): Promise<Record<string, string>> {
      if (url.endsWith('/login')) return {};
      token ??= client.post<string>('/login').then(({ data }) => data);
      return { authorization: await token };
    },
  });
  const responses = await Promise.all([client.get('/orders'), client.get('/orders')]);
  expect(responses.map(({ status }) => status)).toEqual([200, 200]);
});
