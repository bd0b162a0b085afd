import { circuitBreaker, memoryStore, Refusal, RejectedError, retry, timeout } from 'trysail';
import { describe, expect, it } from 'vitest';
import type { Application } from './support/application.js';
import { frameworks } from './support/frameworks.js';
import { quietLogger, serve } from './support/requests.js';

const SECRET = 'postgres://shop:hunter2@db';
const decline = () => Promise.reject(new Refusal('Declined.', { code: 'DECLINED', cause: SECRET }));
const hang = () => timeout(1, { name: SECRET }).run(() => new Promise<never>(() => {}));

async function meetOpenBreaker(): Promise<never> {
  const breaker = circuitBreaker({ name: SECRET, logger: quietLogger() });
  breaker.isolate();
  return breaker.run(() => expect.unreachable());
}

/** The first attempt may have charged, so the second's "no" does not mean that nothing happened. */
function declineInDoubt(): Promise<never> {
  return retry({ idempotent: true, backoff: { initial: 1 } }).run(({ attempt }) =>
    attempt === 1 ? Promise.reject(new Error('Reset.')) : decline(),
  );
}

describe.each(frameworks)('an error that escapes a handler on $name', (framework) => {
  const { problems, deadline, shed, rateLimit, idempotency } = framework.trysail;
  const keys = () =>
    idempotency({ scope: () => 'all', store: memoryStore(), logger: quietLogger() });
  const start = (handle: Application['handle'], more?: Partial<Application>) =>
    serve(framework, { use: [keys()], handle, ...more });

  it.each(
    Object.entries({
      problems: () => problems(),
      deadline: () => deadline({}),
      shed: () => shed(),
      rateLimit: () => rateLimit({ limit: 99, per: '1h' }),
      idempotency: keys,
    }),
  )('is a problem document behind %s', async (_, make) => {
    const failures = [decline, meetOpenBreaker, hang];
    const app = await start(({ body }) => failures[body.index]!(), { use: [], guard: make() });
    for (const [index, status] of [422, 503, 504].entries()) {
      const got = await app.send({ path: '/guarded', key: `k${index}`, json: { index } });
      expect(got).toMatchObject({
        status,
        headers: { 'content-type': 'application/problem+json' },
        json: index === 0 ? { status, code: 'DECLINED', detail: 'Declined.' } : { status },
      });
      expect(got.headers).not.toHaveProperty('x-request-outcome');
      expect(JSON.stringify([got.headers, got.json])).not.toContain('hunter2');
    }
    // Nest's application imports TrysailModule, which brings the answers to every route.
    const elsewhere = framework.name.startsWith('Nest') ? 422 : 500;
    expect((await app.send({ json: { index: 0 } })).status).toBe(elsewhere);
  });

  it("is left to the application's error handler, even if that answers 500", async () => {
    const app = await start(decline, { echoErrors: true });
    const { status, json } = await app.send();
    expect({ status, json }).toEqual({ status: 500, json: { message: 'Declined.' } });
  });

  it('is replayed if it was a refusal, and else leaves its key in doubt', async () => {
    const app = await start(({ body }) => (body.no ? decline() : meetOpenBreaker()));
    for (const replayed of [undefined, 'true']) {
      const got = await app.send({ key: 'no', json: { no: true } });
      expect([got.json.code, got.headers['idempotent-replayed']]).toEqual(['DECLINED', replayed]);
    }
    expect((await app.send({ key: 'k', json: {} })).status).toBe(503);
    expect((await app.send({ key: 'k', json: {} })).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
  });

  it('passes on how long a rejection asks to wait', async () => {
    const details = { code: 'RATE_LIMITED', outcome: 'not-run', retryAfter: 1200 } as const;
    const app = await start(() => Promise.reject(new RejectedError(SECRET, details)));
    expect((await app.send()).headers['retry-after']).toBe('2');
  });

  it('is no clean 422 if an earlier attempt may have run', async () => {
    const app = await start(declineInDoubt);
    expect(await app.send({ key: 'k' })).toMatchObject({
      status: 500,
      json: { code: 'REFUSED_IN_DOUBT' },
    });
    expect((await app.send({ key: 'k' })).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
  });

  it("marks the application's own 422 for such a refusal as unknown", async () => {
    const as422 = (error: Error) => Promise.reject(Object.assign(error, { status: 422 }));
    const app = await start(() => declineInDoubt().catch(as422), { echoErrors: true });
    expect(await app.send({ key: 'k' })).toMatchObject({
      status: 422,
      headers: { 'x-request-outcome': 'unknown' },
    });
    expect((await app.send({ key: 'k' })).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
  });

  it('is answered the same when it comes from a hook', async () => {
    const app = await start(() => expect.unreachable(), {
      use: [rateLimit({ limit: 9, per: '1h', key: decline })],
    });
    expect((await app.send()).json).toMatchObject({ status: 422, code: 'DECLINED' });
  });
});
