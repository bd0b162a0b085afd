import { circuitBreaker, pipeline, Refusal, type RetryOptions, retry, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { failing, failingWith, httpError, track } from '../../../test/policies/scenario.js';

function setUp(options: Partial<RetryOptions> = {}) {
  const clock = manualClock();
  const policy = retry({ idempotent: true, backoff: { jitter: false }, clock, ...options });
  const delays: number[] = [];
  const reasons: string[] = [];
  policy.on('retried', ({ delay }) => delays.push(delay));
  policy.on('gaveUp', ({ reason }) => reasons.push(reason));
  const finish = async <Result>(call: Promise<Result>) =>
    (await Promise.all([call, clock.advance('1h')]))[0];
  return { clock, policy, delays, reasons, finish };
}

test('three attempts count the first, and share one key', async () => {
  const { policy, delays, reasons, finish } = setUp();
  const errors = [1, 2, 3].map((number) => new Error(String(number)));
  const { action, calls } = failingWith(...errors);
  expect(await finish(policy.settle(action))).toEqual({
    ok: false,
    error: errors[2],
    outcome: 'unknown',
    attempts: 3,
  });
  expect(calls.map((call) => call.attempt)).toEqual([1, 2, 3]);
  expect(new Set(calls.map((call) => call.idempotencyKey)).size).toBe(1);
  expect([delays, reasons]).toEqual([[100, 200], ['attempts']]);
});

test('idempotent must be stated, and run can override it', async () => {
  expect(() => retry({} as never)).toThrow('retry: idempotent is required');
  const { policy, reasons, finish } = setUp();
  expect(await finish(policy.settle(failing(), { idempotent: false }))).toMatchObject({
    attempts: 1,
  });
  expect(reasons).toEqual(['unsafe']);
});

test('a refusal is retried only if whenError says so, which never allows an unsafe retry', async () => {
  expect(await setUp().policy.settle(failing(new Refusal('no')))).toMatchObject({ attempts: 1 });
  const { policy, finish } = setUp({ idempotent: false, whenError: () => true });
  expect(await finish(policy.settle(failing(new Refusal('no'))))).toMatchObject({
    attempts: 3,
    outcome: 'refused',
  });
  expect(await finish(policy.settle(failing()))).toMatchObject({ attempts: 1 });
});

test("an outer retry does not take an inner one's clean last failure as clean", async () => {
  const { clock, policy, finish } = setUp({ idempotent: false });
  const inner = pipeline(
    retry({ idempotent: true, attempts: 2, waitForBreaker: true, clock }),
    circuitBreaker({ consecutiveFailures: 1, openFor: '2m', clock }),
  );
  const error = new Error('reset');
  const result = await finish(pipeline(policy, inner).settle(failing(error)));
  expect(result).toMatchObject({
    outcome: 'unknown',
    attempts: 1,
    error: { code: 'CIRCUIT_OPEN', cause: error },
  });
  expect(policy.stats().retries).toBe(0);
});

test('whenResult retries idempotent calls, and returns the last result', async () => {
  const { policy, finish } = setUp({ whenResult: () => true });
  expect(await finish(policy.run((call) => call.attempt))).toBe(3);
  expect(await finish(policy.run((call) => call.attempt, { idempotent: false }))).toBe(1);
});

test('it waits as long as it is asked to, up to maxRetryAfter', async () => {
  const { policy, delays, reasons, finish } = setUp();
  const { action } = failingWith(
    httpError(429, { 'retry-after': '7' }),
    { retryAfter: '1h' },
    { retryAfter: 61_000 },
  );
  policy.configure({ attempts: 5 });
  await finish(policy.settle(action));
  expect([delays, reasons]).toEqual([[7000, 200], ['deadline']]);
});

test.for([httpError(503, { 'x-should-retry': 'false' }), { retryable: false }])(
  'it obeys %o',
  async (error) => {
    expect(await setUp().policy.settle(failing(error))).toMatchObject({ attempts: 1 });
  },
);

test('it never starts a wait that the deadline will cut', async () => {
  const { clock, policy } = setUp();
  const error = new Error('down');
  const call = track(pipeline(timeout(250, { clock }), policy).run(failing(error)));
  await clock.advance(100);
  expect(call.error).toBe(error);
});

test("an abort during backoff rejects at once with the caller's reason, and nothing more runs", async () => {
  const { clock, policy } = setUp();
  const controller = new AbortController();
  const { action, calls } = failingWith(new Error('down'));
  const call = policy.run(action, { signal: controller.signal });
  await clock.advance(50);
  controller.abort('changed my mind');
  await expect(call).rejects.toBe('changed my mind');
  expect(clock.pendingTimers()).toBe(0);
  await clock.advance('1m');
  expect(calls).toHaveLength(1);
});

test('the budget holds retries to 20% of calls plus 10 a second, and refills after configure', async () => {
  const { clock, policy } = setUp({ backoff: { initial: 0 } });
  const storm = async () => {
    const before = policy.stats().retries;
    await Promise.all([
      ...Array.from({ length: 1000 }, () => policy.settle(failing())),
      clock.advance(1),
    ]);
    await clock.advance('10s');
    return policy.stats().retries - before;
  };
  expect(await storm()).toBe(300);
  policy.configure({ budget: { ratio: 0.1 } });
  expect([await storm(), await storm()]).toEqual([200, 200]);
  policy.configure({ budget: false });
  expect(await storm()).toBe(2000);
});
