import { circuitBreaker, pipeline, type RetryOptions, rateLimit, retry } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { failing, failingWith, never, track } from '../../../test/policies/scenario.js';

function setUp(options: Partial<RetryOptions> = {}) {
  const clock = manualClock();
  const breaker = circuitBreaker({ consecutiveFailures: 2, openFor: '10s', probes: 1, clock });
  const retries = retry({ idempotent: true, backoff: { jitter: false }, clock, ...options });
  const reasons: string[] = [];
  retries.on('gaveUp', ({ reason }) => reasons.push(reason));
  const failOnce = () => breaker.settle(failing());
  const open = () => Promise.all([failOnce(), failOnce()]);
  /** What has become of a call once this much time has passed. */
  const after = async (time: number, call: Promise<unknown>) => {
    const state = track(call);
    await clock.advance(time);
    return state;
  };
  const policy = pipeline(retries, breaker);
  return { clock, breaker, retries, policy, reasons, failOnce, open, after };
}

test.for([{}, { whenError: () => true }])(
  'an open breaker rejects at once, given %o',
  async (given) => {
    const { policy, retries, reasons, open, after } = setUp(given);
    await open();
    const { error } = await after(0, policy.run(never));
    expect(error).toMatchObject({ code: 'CIRCUIT_OPEN', outcome: 'not-run', retryAfter: 10_000 });
    expect([reasons, retries.stats().retries]).toEqual([['circuit-open'], 0]);
  },
);

test('so does one inside the action, one that is isolated, and one whose probe is out', async () => {
  const { clock, breaker, retries, policy, open, after } = setUp();
  const rejected = { error: { code: 'CIRCUIT_OPEN' } };
  await open();
  expect(
    await after(
      0,
      retries.run(() => breaker.run(never)),
    ),
  ).toMatchObject(rejected);
  await clock.advance('10s');
  void breaker.run(never);
  expect(await after(0, policy.run(never))).toMatchObject(rejected);
  breaker.isolate();
  expect(await after(0, policy.run(never))).toMatchObject(rejected);
});

test('the failure that opens the breaker is returned with no wait', async () => {
  const { policy, reasons, failOnce, after } = setUp();
  const down = new Error('down');
  await failOnce();
  expect((await after(0, policy.run(failing(down)))).error).toBe(down);
  expect(reasons).toEqual(['circuit-open']);
});

test('a backoff that outlasts the rest is waited for', async () => {
  const { policy, failOnce, after } = setUp({ backoff: { initial: '10s', jitter: false } });
  await failOnce();
  expect((await after(10_000, policy.run(failingWith(new Error('down')).action))).value).toBe('ok');
});

test('a breaker that opens during the backoff gives the real failure as its cause', async () => {
  const { clock, policy, failOnce } = setUp();
  const cause = new Error('down');
  const call = track(policy.run(failing(cause)));
  await clock.advance(50);
  await failOnce();
  await clock.advance(50);
  expect(call.error).toMatchObject({ code: 'CIRCUIT_OPEN', outcome: 'unknown', cause });
});

test('waitForBreaker waits out the rest', async () => {
  const { policy, open, after } = setUp({ waitForBreaker: true });
  await open();
  expect(
    (
      await after(
        10_000,
        policy.run(() => 'ok'),
      )
    ).value,
  ).toBe('ok');
});

test('a rate limit is still waited for, since its wait ends in a permit', async () => {
  const { clock, retries, after } = setUp();
  const policy = pipeline(retries, rateLimit({ limit: 1, per: '5s', clock }));
  await policy.run(() => 'first');
  expect(
    (
      await after(
        5000,
        policy.run(() => 'second'),
      )
    ).value,
  ).toBe('second');
});
