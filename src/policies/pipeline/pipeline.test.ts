import { bulkhead, circuitBreaker, fallback, pipeline, retry, standard, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test, vi } from 'vitest';
import { failing, never } from '../../../test/policies/scenario.js';

test('pipelines nest, and share the state of a member', async () => {
  const breaker = circuitBreaker({ consecutiveFailures: 1 });
  expect(await pipeline(pipeline(fallback(0)), pipeline(breaker)).run(failing())).toBe(0);
  await expect(pipeline(timeout('1s'), breaker).run(never)).rejects.toMatchObject({
    code: 'CIRCUIT_OPEN',
  });
});

test("it has its members' events, stats and options", async () => {
  const policy = pipeline({ name: 'views' }, fallback(0), bulkhead({ running: 1, name: 'slots' }));
  const heard = vi.fn();
  const stop = policy.on('fellBack', heard);
  await policy.run(failing());
  stop();
  await policy.run(failing());
  policy.configure({ slots: { running: 4 } });
  expect(heard).toHaveBeenCalledOnce();
  expect(policy.stats()).toMatchObject({
    name: 'views',
    policies: [{ fallbacks: 2 }, { limit: 4 }],
  });
  expect(() => policy.configure({ slot: {} })).toThrow('Its members are: fallback, slots');
});

test('wrap passes arguments on, and can make options of them', async () => {
  const add = timeout('1s').wrap(
    (call, a: number, b: number) => `${call.idempotencyKey}=${a + b}`,
    (a, b) => ({ idempotencyKey: `${a}+${b}` }),
  );
  expect(await add(1, 2)).toBe('1+2=3');
  expect(await timeout('1s').wrap((_, text: string) => text.length)('four')).toBe(4);
});

test('a signal that is already aborted runs nothing', async () => {
  const result = await standard({ idempotent: true }).settle(never, {
    signal: AbortSignal.abort('stop'),
  });
  expect(result).toEqual({ ok: false, error: 'stop', outcome: 'not-run', attempts: 0 });
});

test('standard gives 10 s an attempt and 30 s in all', async () => {
  const clock = manualClock();
  const result = standard({ idempotent: true, name: 'bank', clock }).settle(never);
  await clock.advance('30s');
  expect(await result).toMatchObject({ attempts: 3, error: { policy: 'bank.timeout' } });
});

test('standard changes all of its limits or none', () => {
  const policy = standard({ idempotent: true, retry: false });
  expect(() => policy.configure({ timeout: '5s', bulkhead: { running: 0 } })).toThrow('running');
  policy.configure({ attemptTimeout: '2s', bulkhead: { running: 5 } });
  expect(policy.stats().policies).toMatchObject([
    { duration: 30_000 },
    { state: 'closed' },
    { limit: 5 },
    { duration: 2000 },
  ]);
});

test.for([
  [() => timeout(0), 'timeout: duration must be longer than zero'],
  [() => timeout('5 seconds' as never), 'not "5 seconds"'],
  [() => retry({ idempotent: true, maxAttempts: 3 } as never), 'retry has no option "maxAttempts"'],
  [
    () => retry({ idempotent: true, backoff: { factor: 0.5 } }),
    'retry: backoff: factor must be a number of at least 1',
  ],
  [() => circuitBreaker({ failureRate: 50 }), 'such as 0.5, not 50'],
  [() => bulkhead({ running: 1.5 }), 'running must be a whole number'],
  [() => pipeline(timeout(1), retry as never), 'number 2 is a function'],
  [() => timeout(1).configure({ name: 'other' } as never), 'name cannot be changed'],
] as const)('a bad option throws at construction: %#', ([make, message]) => {
  expect(make).toThrow(message);
});

test('a bad argument to run rejects, and settle reports it', async () => {
  await expect(timeout(1).run(Promise.resolve() as never)).rejects.toThrow('run takes a function');
  await expect(timeout(1).run(never, { cachekey: 'a' } as never)).rejects.toThrow(
    'no option "cachekey"',
  );
  expect(await timeout(1).settle(never, { partition: 5 as never })).toMatchObject({
    ok: false,
    attempts: 0,
  });
});
