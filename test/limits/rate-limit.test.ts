import type { Request } from 'express';
import { parseList } from 'structured-headers';
import { type RateLimitOptions, rateLimit } from 'trysail/express';
import { manualClock } from 'trysail/testing';
import { expect, it } from 'vitest';
import { send } from '../server/support/requests.js';
import { listen, ok } from './support/express.js';

async function limited(options: Partial<RateLimitOptions<Request>> = {}, trustProxy?: false) {
  const clock = manualClock();
  const middleware = rateLimit({ limit: 1, per: '1m', clock, ...options });
  const { url } = await listen([middleware, ok], trustProxy);
  async function statuses(header: string, values: string[]): Promise<number[]> {
    const seen: number[] = [];
    for (const value of values)
      seen.push((await send(url, { headers: { [header]: value } })).status);
    return seen;
  }
  return { clock, middleware, url, statuses };
}

it('tells a caller what is left, and when a denied one may return', async () => {
  const { clock, url, middleware } = await limited({ name: 'api', limit: 2 });
  const rejections: unknown[] = [];
  middleware.on('rejected', (event) => rejections.push(event));
  expect((await send(url)).headers).toMatchObject({
    ratelimit: '"api";a=1;w=60',
    'ratelimit-policy': '"api";q=2;w=60',
  });
  await clock.advance('20.5s');
  expect((await send(url)).headers.ratelimit).toBe('"api";a=0;w=40');
  expect(await send(url)).toMatchObject({
    status: 429,
    headers: { 'retry-after': '40', ratelimit: '"api";a=0;w=40', 'x-request-outcome': 'not-run' },
    json: { code: 'RATE_LIMITED' },
  });
  await clock.advance('40s');
  expect([(await send(url)).status, (await send(url)).status]).toEqual([200, 429]);
  expect(rejections[0]).toEqual({ name: 'api', key: '127.0.0.1', retryAfter: 39_500 });
  expect(middleware.stats()).toMatchObject({ allowed: 3, rejected: 2, partitions: 1 });
});

it('lists every limit that a request met, each name once', async () => {
  const limits = [
    rateLimit({ name: 'a "b"', limit: 9, per: '1h' }),
    rateLimit({ limit: 5, per: '500ms' }),
    rateLimit({ name: 'A "B"', limit: 3, per: '1d' }),
  ];
  const { headers } = await send((await listen([...limits, ok])).url);
  const read = (field: string) =>
    Object.fromEntries(
      parseList(`${headers[field] as string}`).map(([name, given]) => [
        name,
        Object.fromEntries(given),
      ]),
    );
  expect(read('ratelimit-policy')).toEqual({
    'a "b"': { q: 3, w: 86_400 },
    '5-per-500ms': { q: 10, w: 1 },
  });
  expect(read('ratelimit')).toEqual({
    'a "b"': { a: 2, w: 86_400 },
    '5-per-500ms': { a: 4, w: 1 },
  });
});

it('gives no new allowance for a port, or for another address in one /64', async () => {
  const { statuses } = await limited();
  expect(
    await statuses('x-forwarded-for', ['203.0.113.7:1', '203.0.113.7:2', '203.0.113.8']),
  ).toEqual([200, 429, 200]);
  expect(
    await statuses('x-forwarded-for', ['2001:db8::1', '[2001:db8::2]:9', '2001:db8:0:1::1']),
  ).toEqual([200, 429, 200]);
});

it('ignores X-Forwarded-For where the framework does not trust the proxy', async () => {
  const { statuses } = await limited({}, false);
  expect(await statuses('x-forwarded-for', ['203.0.113.7', '203.0.113.8'])).toEqual([200, 429]);
});

it('keeps keys apart from each other and from addresses, however long', async () => {
  const { statuses } = await limited({ key: async (request) => request.get('x-key') });
  const long = 'k'.repeat(5000);
  const keys = ['127.0.0.1', '', `${long}a`, `${long}b`];
  expect(await statuses('x-key', keys)).toEqual([200, 200, 200, 200]);
  expect(await statuses('x-key', keys)).toEqual([429, 429, 429, 429]);
});

it('takes a list as a key', async () => {
  const { statuses } = await limited({ key: (request) => request.get('x-key')?.split('/') });
  expect(await statuses('x-key', ['a/b', 'a,b', 'a/b'])).toEqual([200, 200, 429]);
});

it.each([
  ['throws', () => Promise.reject(new Error('No session.')), /No session/],
  ['returns an object', () => ({ id: 1 }) as never, /key must return text/],
])('does not run the request if key %s', async (_, key, message) => {
  const { status, bytes } = await send((await limited({ key })).url);
  expect([status, bytes.toString()]).toEqual([500, expect.stringMatching(message)]);
});

it('neither counts nor marks skipped requests', async () => {
  const { statuses, url } = await limited({
    headers: false,
    skip: (request) => request.get('x-kind') === 'health',
  });
  expect(await statuses('x-kind', ['health', 'health', 'user', 'user'])).toEqual([
    200, 200, 200, 429,
  ]);
  expect((await send(url)).headers).not.toHaveProperty('ratelimit');
});

it.each([
  [{ limit: 0 }, /limit must be a whole number/],
  [{ name: 'a\r\nb' }, /name must be printable ASCII/],
  [{ ipv6Prefix: 129 }, /from 1 to 128/],
  [{ window: '1s' }, /has no option/],
])('refuses %j', (options, message) => {
  expect(() => rateLimit({ limit: 1, per: '1s', ...options })).toThrow(message);
});
