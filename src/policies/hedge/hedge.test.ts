import { type HedgeOptions, hedge, Refusal } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { held } from '../../../test/policies/scenario.js';

function setUp(options: Partial<HedgeOptions> = {}) {
  const clock = manualClock();
  return { clock, policy: hedge({ after: 50, idempotent: true, clock, ...options }), ...held() };
}

test('a slow call gets a second attempt, and the loser is aborted', async () => {
  const { clock, policy, action, runs, run } = setUp();
  const call = policy.run(action);
  await clock.advance(49);
  expect(runs).toHaveLength(1);
  await clock.advance('1m');
  run(1).resolve('hedge');
  expect(await call).toBe('hedge');
  expect(runs.map((each) => each.call.signal.aborted)).toEqual([true, false]);
  expect(policy.stats()).toMatchObject({ hedges: 1, wins: 1 });
});

test('a quick call leaves no timer', async () => {
  const { clock, policy } = setUp();
  await policy.run(() => 1);
  expect(clock.pendingTimers()).toBe(0);
});

test('only calls said to be idempotent are hedged', async () => {
  const { clock, policy, action, runs } = setUp({ idempotent: undefined });
  void policy.run(action);
  await clock.advance('1s');
  expect([runs.length, policy.stats().notIdempotent]).toEqual([1, 1]);
  void policy.run(action, { idempotent: true });
  await clock.advance('1s');
  expect(runs).toHaveLength(3);
});

test('one failure waits for the other attempt', async () => {
  const { clock, policy, action, run } = setUp();
  const call = policy.run(action);
  await clock.advance(50);
  run(1).reject(new Error('reset'));
  await clock.advance(1);
  run(0).resolve('first');
  expect(await call).toBe('first');
});

test('a refusal ends the call, in doubt while the other attempt may still land', async () => {
  const { clock, policy, action, run } = setUp();
  const call = policy.settle(action);
  await clock.advance(50);
  run(1).reject(new Refusal('no'));
  expect(await call).toMatchObject({ outcome: 'unknown', attempts: 2 });
});

test('hedges stay within their budget', async () => {
  const { clock, policy, action } = setUp();
  for (let index = 0; index < 200; index++) void policy.run(action);
  await clock.advance(50);
  expect(policy.stats()).toMatchObject({ hedges: 30, overBudget: 170 });
});

test("'p95' is learned from latency", async () => {
  const { clock, policy } = setUp({ after: 'p95' });
  expect(policy.stats().after).toBeUndefined();
  for (let index = 0; index < 320; index++) {
    const latency = ((index * 37) % 100) + 1;
    await Promise.all([
      policy.run(() => new Promise<void>((done) => clock.setTimer(done, latency))),
      clock.advance(100),
    ]);
  }
  expect(policy.stats().after).toBeGreaterThan(90);
  expect(policy.stats().after).toBeLessThan(103);
});
