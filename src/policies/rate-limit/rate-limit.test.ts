import { type RateLimitOptions, rateLimit } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { never, recordingLogger } from '../../../test/policies/scenario.js';

function setUp(options: Partial<RateLimitOptions> = {}) {
  const clock = manualClock();
  const policy = rateLimit({ limit: 2, per: '1s', clock, logger: recordingLogger(), ...options });
  const allowed = async (times: number, partition?: string) => {
    const results = await Promise.all(
      Array.from({ length: times }, () => policy.settle(() => 1, { partition })),
    );
    return results.filter((result) => result.ok).length;
  };
  return { clock, policy, allowed };
}

test('the window rolls, and a rejection says when to come back', async () => {
  const { clock, policy, allowed } = setUp();
  await allowed(1);
  await clock.advance(900);
  expect(await allowed(5)).toBe(1);
  await clock.advance(100);
  expect(await allowed(5)).toBe(1);
  expect(await policy.settle(never)).toMatchObject({
    outcome: 'not-run',
    error: { code: 'RATE_LIMITED', retryAfter: 900 },
  });
  expect(await allowed(5, 'another caller')).toBe(2);
});

test('calls wait in order up to maxWait, and one that cannot make it is told at once', async () => {
  const { clock, policy } = setUp({ maxWait: '2s' });
  const calls = Array.from({ length: 7 }, () => policy.settle(() => clock.now()));
  expect(await calls[6]).toMatchObject({ error: { retryAfter: 3000 } });
  await clock.advance('2s');
  const times = (await Promise.all(calls)).map((result) => result.ok && result.value);
  expect(times).toEqual([0, 0, 1000, 1000, 2000, 2000, false]);
  expect(clock.pendingTimers()).toBe(0);
});

test('an aborted waiter takes no permit and leaves no timer', async () => {
  const { clock, policy, allowed } = setUp({ maxWait: '1s' });
  await allowed(2);
  const controller = new AbortController();
  const call = policy.run(never, { signal: controller.signal });
  controller.abort();
  await expect(call).rejects.toBe(controller.signal.reason);
  expect(clock.pendingTimers()).toBe(0);
  await clock.advance('1s');
  expect(await allowed(2)).toBe(2);
});

test('limits changed with configure keep their history, and keep refilling', async () => {
  const { clock, policy, allowed } = setUp();
  await allowed(2);
  policy.configure({ limit: 5 });
  expect(await allowed(9)).toBe(3);
  policy.configure({ limit: 1, per: '2s' });
  await clock.advance('1s');
  expect(await allowed(9)).toBe(0);
  for (let round = 0; round < 3; round++) {
    await clock.advance('2s');
    expect(await allowed(9)).toBe(1);
  }
});

test('a flood of partitions hands no caller a fresh allowance, and memory stays bounded', async () => {
  const { clock, policy, allowed } = setUp({ maxPartitions: 50 });
  await allowed(2, 'early');
  for (let index = 0; index < 2000; index++) await allowed(1, `flood ${index}`);
  expect(await allowed(1, 'early')).toBe(0);
  expect(policy.stats().partitions).toBeLessThanOrEqual(100);
  await clock.advance('2s');
  expect([await allowed(5, 'newcomer'), policy.stats().partitions]).toEqual([2, 1]);
});

test.for([
  ['local', 2],
  ['reject', 0],
] as const)(
  "a hung store costs one wait, and then '%s' allows %i",
  async ([onStoreFailure, expected]) => {
    const { clock, policy, allowed } = setUp({
      store: { takePermit: never },
      onStoreFailure,
      per: '1m',
    });
    const [first] = await Promise.all([allowed(1), clock.advance('1s')]);
    expect(first + (await allowed(5))).toBe(expected);
    expect(policy.stats().storeFailures).toBe(1);
  },
);
