import { outcomeOf, pipeline, retry, TimeoutError, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test, vi } from 'vitest';
import { held, never, track } from '../../../test/policies/scenario.js';

test('rejects on time, though the action ignores its signal', async () => {
  const clock = manualClock();
  const call = track(timeout('200ms', { clock, name: 'views' }).run(never));
  await clock.advance(199);
  expect(call.done).toBe(false);
  await clock.advance(1);
  expect(call.error).toBeInstanceOf(TimeoutError);
  expect(call.error).toMatchObject({
    code: 'TIMEOUT',
    policy: 'views',
    message: expect.stringContaining('200ms'),
  });
  expect(outcomeOf(call.error)).toBe('unknown');
});

test("one call's timeout aborts no other", async () => {
  const clock = manualClock();
  const policy = timeout(100, { clock });
  const { action, run } = held();
  void policy.settle(action);
  await clock.advance(60);
  void policy.settle(action);
  const heard = vi.fn();
  run(0).call.onAbort(heard);
  run(0).call.onAbort(heard)();
  await clock.advance(40);
  expect([run(0).call.signal.aborted, run(1).call.signal.aborted]).toEqual([true, false]);
  expect(heard.mock.calls).toEqual([[run(0).call.signal.reason]]);
  expect(run(1).call.remaining()).toBe(60);
});

test('the next attempt gets a fresh signal, which success leaves alone', async () => {
  const clock = manualClock();
  const { action, run } = held();
  const result = pipeline(
    retry({ idempotent: true, clock, backoff: { initial: 0 } }),
    timeout(100, { clock }),
  ).run(action);
  await clock.advance(100);
  run(1).resolve('ok');
  expect(await result).toBe('ok');
  await clock.advance('1m');
  expect([run(0).call.signal.aborted, run(1).call.signal.aborted]).toEqual([true, false]);
});

test('remaining() is the nearest of nested limits', async () => {
  const clock = manualClock();
  expect(
    await pipeline(timeout(50, { clock }), timeout(80, { clock })).run((call) => call.remaining()),
  ).toBe(50);
  expect(await pipeline().run((call) => call.remaining())).toBe(Infinity);
});

test('a shorter duration applies to new calls, even behind a longer one', async () => {
  const clock = manualClock();
  const policy = timeout('1s', { clock });
  const finished = vi.fn();
  policy.on('finished', finished);
  const before = track(policy.run(never));
  policy.configure({ duration: 10 });
  const after = track(policy.run(never));
  await clock.advance(10);
  expect([before.done, after.done]).toEqual([false, true]);
  expect(finished.mock.calls).toEqual([
    [{ policy: 'timeout', elapsed: 10, timedOut: true, outcome: 'unknown' }],
  ]);
  expect(policy.stats()).toMatchObject({ duration: 10, calls: 2, timeouts: 1 });
});

test('a busy policy that has reused its idle timer still times out on time', async () => {
  const clock = manualClock();
  const policy = timeout(100, { clock });
  for (let index = 0; index < 200; index++) await policy.run(() => 1);
  await clock.advance(70);
  const call = track(policy.run(never));
  expect(clock.pendingTimers()).toBe(1);
  await clock.advance(99);
  expect(call.done).toBe(false);
  await clock.advance(1);
  expect(call.done).toBe(true);
});
