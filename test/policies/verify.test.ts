import { fallback, outcomeOf, pipeline, Refusal, retry, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test, vi } from 'vitest';
import { failing, failingWith, held, never, recordingLogger } from './scenario.js';

const once = (more = {}) => retry({ idempotent: false, backoff: { initial: 0 }, ...more });

test('"done" ends the call with its value, and verify sees the same key', async () => {
  const { action, calls } = failingWith(new Error('reply lost'));
  const value = await once().run(action, {
    verify: (call) => ({ state: 'done', value: call.idempotencyKey }),
  });
  expect(calls.map((call) => call.idempotencyKey)).toEqual([value]);
});

test('"absent" allows a retry of a call that is not idempotent', async () => {
  const { action } = failingWith(new Error('request lost'));
  expect(await once().run(action, { verify: () => ({ state: 'absent' }) })).toBe('ok');
});

test('a call that is absent every time did not run', async () => {
  const error = new Error('request lost');
  const result = await once().settle(failing(error), { verify: () => ({ state: 'absent' }) });
  expect(result).toMatchObject({ outcome: 'not-run', attempts: 3 });
  expect(outcomeOf(error)).toBe('not-run');
});

test('verify finds nothing yet, the original lands afterwards, and nothing ran twice', async () => {
  const clock = manualClock();
  const { action, runs, run } = held();
  const result = pipeline(once({ clock }), timeout(10, { clock })).settle(action, {
    verify: () => ({ state: 'unsure' }),
  });
  await clock.advance('1m');
  run(0).resolve('landed');
  expect(await result).toMatchObject({ outcome: 'unknown', attempts: 1 });
  expect(runs).toHaveLength(1);
});

test.for([
  ['throws', failing()],
  ['hangs', never],
  ['answers nothing', () => undefined as never],
] as const)('a verify that %s keeps the doubt', async ([, verify]) => {
  const clock = manualClock();
  const error = new Error('reset');
  const result = once({ clock, logger: recordingLogger() }).settle(failing(error), { verify });
  await clock.advance('10s');
  expect(await result).toEqual({ ok: false, error, outcome: 'unknown', attempts: 1 });
  expect(clock.pendingTimers()).toBe(0);
});

test('with no retry it is still asked, once, and before the fallback', async () => {
  const verify = vi.fn(() => ({ state: 'done', value: 7 }) as const);
  expect(await timeout('1s').run(failing(), { verify } as object)).toBe(7);
  expect(await fallback(0).settle(failing(), { verify } as object)).toEqual({
    ok: true,
    value: 7,
    degraded: false,
  });
  expect(verify).toHaveBeenCalledTimes(2);
});

test('it is not asked after a refusal, or past the time for the whole call', async () => {
  const clock = manualClock();
  const verify = vi.fn(never);
  await once().settle(failing(new Refusal('no')), { verify });
  const late = pipeline(timeout(10, { clock }), once()).settle(never, { verify });
  await clock.advance(10);
  expect(await late).toMatchObject({ outcome: 'unknown' });
  expect(verify).not.toHaveBeenCalled();
});
