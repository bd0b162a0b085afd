import { once } from 'node:events';
import { memoryStore, retry, timeout } from 'trysail';
import { describe, expect, it } from 'vitest';
import { frameworks } from './support/frameworks.js';
import { gate, quietLogger, serve } from './support/requests.js';

const ok = () => ({ json: {} });
const problemOf = (status: number, code: string) => ({
  status,
  headers: { 'content-type': 'application/problem+json' },
  json: { status, code },
});

describe.each(frameworks)('on $name', (framework) => {
  const { idempotency, rateLimit, shed, deadline, gracefulShutdown } = framework.trysail;

  describe('rateLimit', () => {
    it('answers 429 past the limit, and tells every response where it stands', async () => {
      const limit = rateLimit({
        limit: 2,
        per: '1h',
        key: (request) => framework.header(request, 'x-caller'),
      });
      const refusals: unknown[] = [];
      limit.on('rejected', (event) => refusals.push(event));
      const app = await serve(framework, {
        use: [limit],
        handle: ({ body }) => (body?.missing ? Promise.reject(framework.error(404)) : ok()),
      });

      expect((await app.send()).headers).toMatchObject({
        ratelimit: expect.stringContaining('=1;'),
        'ratelimit-policy': expect.stringContaining('q=2'),
      });
      expect(await app.send({ json: { missing: true } })).toMatchObject({
        status: 404,
        headers: { ratelimit: expect.stringContaining('=0;') },
      });
      const refused = await app.send();
      expect(refused).toMatchObject(problemOf(429, 'RATE_LIMITED'));
      expect(Number(refused.headers['retry-after'])).toBeGreaterThan(0);
      expect((await app.send({ caller: 'bob' })).status).toBe(200);
      expect(refusals).toHaveLength(1);
    });

    it("takes each caller's limit from limit(request), and keeps the count when it changes", async () => {
      const plans: Record<string, number> = { alice: 1, bob: 2, carol: Infinity, dave: 0 };
      const key = (request: unknown) => framework.header(request, 'x-caller') as string;
      const limit = rateLimit({ limit: async (request) => plans[key(request)]!, per: '1h', key });
      const app = await serve(framework, { use: [limit], handle: ok });
      const allowed = async (caller: string) => {
        const answers = await Promise.all([1, 2, 3, 4].map(() => app.send({ caller })));
        return answers.filter(({ status }) => status === 200).length;
      };
      expect(await Promise.all(Object.keys(plans).map(allowed))).toEqual([1, 2, 4, 0]);

      plans.alice = 3;
      expect(await allowed('alice')).toBe(2);
      expect(await app.send()).toMatchObject({
        headers: { 'ratelimit-policy': expect.stringContaining('q=3;') },
        json: { detail: expect.stringContaining('3 requests in 1h') },
      });
      expect((await app.send({ caller: 'dave' })).headers['ratelimit-policy']).toContain('q=0;');
      expect((await app.send({ caller: 'no plan' })).status).toBe(500);
    });

    it.each([false, true])(
      'counts X-Forwarded-For only from a trusted proxy (trusted: %s)',
      async (trustProxy) => {
        const app = await serve(framework, {
          guard: rateLimit({ limit: 1, per: '1h' }),
          handle: ok,
          trustProxy,
        });
        const statuses: number[] = [];
        for (const address of ['192.0.2.1', '192.0.2.1:5000', '192.0.2.2']) {
          statuses.push(
            (await app.send({ path: '/guarded', headers: { 'x-forwarded-for': address } })).status,
          );
        }
        expect(statuses).toEqual([200, 429, trustProxy && framework.canTrustProxy ? 200 : 429]);
        expect((await app.send()).status).toBe(200);
      },
    );
  });

  describe('shed', () => {
    it('answers 503, marked as not run, until the handler in hand has really ended', async () => {
      const { opened, open } = gate();
      let runs = 0;
      const app = await serve(framework, {
        use: [shed({ min: 1, max: 1, maxWait: 0 })],
        handle: () => (runs++ === 0 ? opened.then(ok) : ok()),
      });
      const leaving = new AbortController();
      const connected = once(app.server, 'connection');
      const first = app.send({ signal: leaving.signal });
      const [socket] = await connected;
      await expect.poll(() => runs).toBe(1);
      leaving.abort();
      await expect(first).rejects.toThrow();
      await expect.poll(() => socket.destroyed).toBe(true);

      const shedded = await app.send();
      expect(shedded).toMatchObject(problemOf(503, 'OVERLOADED'));
      expect(shedded.headers['x-request-outcome']).toBe('not-run');
      open();
      await expect.poll(async () => (await app.send()).status).toBe(200);
    });

    it('frees its place when a handler throws', async () => {
      const app = await serve(framework, {
        use: [shed({ min: 1, max: 1, maxWait: 0 })],
        handle: () => Promise.reject(framework.error(404)),
      });
      expect([(await app.send()).status, (await app.send()).status]).toEqual([404, 404]);
    });
  });

  describe('deadline', () => {
    it("limits a handler's calls to the caller's time, even across a body that comes in parts", async () => {
      const app = await serve(framework, {
        use: [deadline({ max: '1h' })],
        handle: async () => ({
          json: { left: await timeout('1d').run((call) => call.remaining()) },
        }),
      });
      const body = ['{"a":"', 'x'.repeat(90_000), '"}'];
      for (const [headers, most] of [
        [{ 'x-request-timeout-ms': '600000' }, 600_000],
        [{ 'grpc-timeout': '20M' }, 1_200_000],
        [{}, 3_600_000],
      ] as const) {
        const { left } = (await app.send({ headers, body })).json;
        expect(left).toBeLessThanOrEqual(most);
        expect(left).toBeGreaterThan(most - 60_000);
      }
      expect(await app.send({ headers: { 'x-request-timeout-ms': '0' } })).toMatchObject(
        problemOf(504, 'DEADLINE_EXCEEDED'),
      );
    });

    it("aborts a GET's calls when its client leaves, but not a POST's", async () => {
      const limits = deadline({});
      const signals: AbortSignal[] = [];
      const { opened, open } = gate();
      const app = await serve(framework, {
        use: [limits],
        handle: () => (signals.push(limits.signal()), opened.then(ok)),
      });
      for (const [index, method] of ['POST', 'GET'].entries()) {
        const leaving = new AbortController();
        const sent = app.send({ method, signal: leaving.signal });
        await expect.poll(() => signals.length).toBe(index + 1);
        leaving.abort();
        await expect(sent).rejects.toThrow();
      }
      await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([false, true]);
      expect(limits.stats().abandoned).toBe(1);
      open();
    });

    it('tries once for a request that is a retry, and says when its retries are spent', async () => {
      let attempts = 0;
      const failing = retry({ idempotent: true, backoff: { initial: 0 } }).wrap(() =>
        Promise.reject(new Error(`Attempt ${++attempts}.`)),
      );
      const app = await serve(framework, { use: [deadline({})], handle: () => failing() });
      expect(await app.send()).toMatchObject({
        status: 500,
        headers: { 'x-should-retry': 'false' },
      });
      await app.send({ headers: { 'x-retry-attempt': '1' } });
      expect(attempts).toBe(4);
    });
  });

  describe('gracefulShutdown', () => {
    it('finishes the request in hand, and only then closes what it used', async () => {
      const { opened, open } = gate();
      const order: string[] = [];
      const app = await serve(framework, {
        handle: () => (order.push('began'), opened.then(ok).finally(() => order.push('answered'))),
      });
      const shutdown = gracefulShutdown(app.target, {
        delay: 0,
        signals: [],
        close: [() => order.push('closed')],
      });
      const inHand = app.send();
      await expect.poll(() => order).toEqual(['began']);

      const stopped = shutdown.stop();
      expect(shutdown.isReady()).toBe(false);
      await expect.poll(() => app.server.listening).toBe(false);
      open();
      expect((await inHand).status).toBe(200);
      expect(await stopped).toEqual({ clean: true, dropped: 0, errors: [] });
      expect(order).toEqual(['began', 'answered', 'closed']);
    });
  });

  describe('together', () => {
    const keys = () =>
      idempotency({ scope: () => 'all', store: memoryStore(), logger: quietLogger() });

    it('does not keep a shed 503 for a key, and keeps the deadline through the store', async () => {
      const { opened, open } = gate();
      const limits = deadline({ max: '1h' });
      let runs = 0;
      const app = await serve(framework, {
        use: [limits, keys()],
        guard: shed({ min: 1, max: 1, maxWait: 0 }),
        handle: () => (
          runs++, opened.then(() => ({ json: { limited: limits.remaining() < Infinity } }))
        ),
      });
      const first = app.send({ path: '/guarded', key: 'a', json: {} });
      await expect.poll(() => runs).toBe(1);
      expect(await app.send({ path: '/guarded', key: 'b' })).toMatchObject({
        status: 503,
        headers: { 'x-request-outcome': 'not-run' },
      });
      open();
      expect((await first).json).toEqual({ limited: true });
      expect((await app.send({ path: '/guarded', key: 'b' })).status).toBe(200);
    });

    it('gives a replay the rate limit of its own moment', async () => {
      const app = await serve(framework, {
        use: [rateLimit({ limit: 5, per: '1h' }), shed(), keys()],
        handle: ok,
      });
      await app.send({ key: 'k' });
      expect((await app.send({ key: 'k' })).headers).toMatchObject({
        'idempotent-replayed': 'true',
        ratelimit: expect.stringContaining('=3;'),
      });
    });
  });
});
