import type { ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import { circuitBreaker, fallback, pipeline } from 'trysail';
import { type HttpResponse, httpClient, httpClients } from 'trysail/http';
import { manualClock } from 'trysail/testing';
import { describe, expect, expectTypeOf, it } from 'vitest';
import { z } from 'zod';
import { systemClock } from '../../src/core/clock.js';
import { clientFor, failure, json, ok, reply, serve } from './support.js';

describe('a client made for each request', () => {
  it('uses the same few sockets, closed or not', async () => {
    const [server, clock] = [await serve(ok), manualClock()];
    const once = async (index: number) => {
      const headers = () => ({ authorization: `user ${index}` });
      const client = httpClient({
        baseUrl: `${server.url}/${index}`,
        clock,
        connections: 4,
        headers,
      });
      await client.get('/');
      if (index % 2 === 0) await client.close();
    };
    await Promise.all(Array.from({ length: 100 }, (_, index) => once(index)));
    for (let index = 0; index < 20; index++) await once(index * 2);
    expect(server.counts.accepted).toBe(4);
    expect(
      server.received.every(
        ({ url, headers }) => headers.authorization === `user ${url.slice(1, -1)}`,
      ),
    ).toBe(true);
  });

  it.each([
    ['plain options', () => ({ attempts: 1 })],
    ['a function written in place', () => ({ whenError: () => false })],
  ])('cannot dodge its breaker, with %s', async (_, retry) => {
    const [server, clock] = [await serve(reply(500)), manualClock()];
    for (let index = 0; index < 10; index++) {
      const client = clientFor(server, {
        clock,
        retry: retry(),
        circuitBreaker: { consecutiveFailures: 3 },
      });
      await failure(client.get('/'));
      await client.close();
    }
    expect(server.received).toHaveLength(3);
  });

  it('cannot dodge its retry budget', async () => {
    const [server, clock] = [await serve(reply(500)), { ...systemClock }];
    const make = () =>
      clientFor(server, {
        clock,
        retry: { attempts: 2, backoff: { initial: 0 }, budget: { ratio: 0, perSecond: 0.1 } },
      });
    await failure(make().get('/'));
    await failure(make().get('/'));
    expect(server.received).toHaveLength(3);
  });
});

it('shares by the value of settings, and not across origins or limits', () => {
  const policy = (baseUrl: string, options = {}) => httpClient({ baseUrl, ...options }).policy;
  const usual = policy('http://a.test', { timeout: '1s', bulkhead: { running: 1, queued: 2 } });
  expect(
    policy('http://A.test:80/v2', { bulkhead: { queued: 2, running: 1 }, timeout: 1000 }),
  ).toBe(usual);
  expect(policy('http://b.test', { timeout: '1s', bulkhead: { running: 1, queued: 2 } })).not.toBe(
    usual,
  );
  expect(policy('http://a.test', { timeout: '2s', bulkhead: { running: 1, queued: 2 } })).not.toBe(
    usual,
  );
});

it('close() waits for calls in flight, refuses new ones, and then frees the sockets', async () => {
  const held: ServerResponse[] = [];
  const server = await serve((response) => held.push(response));
  const client = clientFor(server);
  const call = client.get('/');
  const closed = client.close().then(() => client.stats().inFlight);
  expect(await failure(client.get('/'))).toMatchObject({ code: 'CLOSED', outcome: 'not-run' });
  await expect.poll(() => held.length).toBe(1);
  held[0]?.end('late');
  expect([(await call).data, await closed]).toEqual(['late', 0]);
  await client.close();
  await expect.poll(() => server.sockets.size, { timeout: 20_000 }).toBe(0);
});

it('runs a policy of its own, and infers what calls return', async () => {
  const server = await serve(json({ views: 7 }), reply(500));
  const client = httpClient({
    baseUrl: server.url,
    policy: pipeline(fallback(null), circuitBreaker()),
  });
  const schema = z.object({ views: z.number() });
  const answered = await client.get('/', { schema });
  expectTypeOf(answered).toEqualTypeOf<HttpResponse<{ views: number }> | null>();
  expect([answered?.data.views, await client.get('/')]).toEqual([7, null]);
  expect(server.received[0]?.headers['x-request-timeout-ms']).toBeUndefined();

  const plain = httpClient({ baseUrl: server.url });
  expectTypeOf(() => plain.get('/')).returns.resolves.toEqualTypeOf<HttpResponse>();
  expectTypeOf(() => plain.get<number>('/')).returns.resolves.toEqualTypeOf<HttpResponse<number>>();
  expectTypeOf(() => plain.get('/', { responseType: 'stream' })).returns.resolves.toEqualTypeOf<
    HttpResponse<Readable>
  >();
});

it('makes named clients over shared defaults, with one close()', async () => {
  const server = await serve(reply(500));
  const clients = httpClients(
    {
      bank: { baseUrl: server.url, headers: () => ({ 'X-B': 'own' }), retry: { attempts: 2 } },
      analytics: { baseUrl: server.url, policy: fallback('none' as const) },
    },
    {
      headers: { 'x-a': 'default', 'x-b': 'default' },
      retry: { attempts: 5, backoff: { initial: 0 } },
    },
  );
  await failure(clients.bank.get('/'));
  const degraded = await clients.analytics.get('/');
  expectTypeOf(degraded).toEqualTypeOf<HttpResponse | 'none'>();
  expect(server.received.map(({ headers }) => [headers['x-a'], headers['x-b']].join())).toEqual([
    'default,own',
    'default,own',
    'default,default',
  ]);
  expect([Object.keys(clients), clients.bank.name]).toEqual([['bank', 'analytics'], 'bank']);
  await clients.close();
  expect((await failure(clients.bank.get('/'))).code).toBe('CLOSED');
});

it.each<[object, RegExp]>([
  [{ baseUrl: undefined }, /baseUrl must be a URL/],
  [{ baseUrl: 'localhost:3000' }, /begins with http/],
  [{ baseUrl: 'http://a.test?key=1' }, /cannot have a query/],
  [{ timeOut: 1 }, /no option "timeOut"/],
  [{ retry: { attempts: 0 } }, /attempts must be/],
  [{ retry: true }, /retry must be/],
  [{ retry: { idempotent: true } }, /idempotencyKeys/],
  [{ connections: 0 }, /connections must be/],
  [{ headers: 'a' }, /headers must be/],
  [{ proxy: 'proxy:3128' }, /proxy must be a URL/],
  [{ policy: circuitBreaker(), timeout: '1s' }, /timeout has no effect beside policy/],
  [{ dispatcher: { dispatch() {} }, tls: {} }, /tls has no effect beside dispatcher/],
])('refuses bad options at construction (%#)', (options, message) => {
  const given = { baseUrl: 'http://a.test', ...options };
  expect(() => httpClient(given)).toThrow(message);
  expect(() => httpClients({ bank: given })).toThrow(/In the client "bank"/);
});
