import { AsyncLocalStorage } from 'node:async_hooks';
import { definePolicy, pipeline, RejectedError, retry, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test, vi } from 'vitest';
import { failing, held, never } from '../../../test/policies/scenario.js';

test("it sees the call's options, and its context reaches the action", async () => {
  const tenant = new AsyncLocalStorage<string | undefined>();
  const policy = definePolicy((call, next) => tenant.run(call.options.partition, () => next(call)));
  expect(await policy.run(() => tenant.getStore(), { partition: 'north' })).toBe('north');
});

test('it can stand in, and say so', async () => {
  const policy = definePolicy((call, next) =>
    next(call).catch(() => (call.markDegraded(), 'stand-in')),
  );
  expect(await policy.settle(failing())).toEqual({ ok: true, value: 'stand-in', degraded: true });
});

test('a function that ignores the timeout does not delay it, and can no longer start the action', async () => {
  const clock = manualClock();
  const action = vi.fn();
  const dawdling = definePolicy(async (call, next) => {
    await new Promise<void>((resolve) => clock.setTimer(resolve, 100));
    return next(call);
  });
  const result = pipeline(timeout(10, { clock }), dawdling).settle(action);
  await clock.advance(10);
  expect(await result).toMatchObject({ error: { code: 'TIMEOUT' }, outcome: 'not-run' });
  await clock.advance(100);
  expect(action).not.toHaveBeenCalled();
});

test('a next that is left running is aborted', async () => {
  const { action, run } = held();
  expect(
    await definePolicy((call, next) =>
      Promise.race([next(call), Promise.resolve('impatient')]),
    ).run(action),
  ).toBe('impatient');
  expect(run(0).call.signal.aborted).toBe(true);
});

test('its own rejection did not run, unless the action already had', async () => {
  const rejection = () => new RejectedError('closed', { code: 'CLOSED', outcome: 'not-run' });
  expect(await definePolicy(() => Promise.reject(rejection())).settle(never)).toMatchObject({
    outcome: 'not-run',
  });
  const afterwards = definePolicy((call, next) =>
    next(call).then(() => Promise.reject(rejection())),
  );
  expect(await pipeline(retry({ idempotent: false }), afterwards).settle(() => 1)).toMatchObject({
    outcome: 'unknown',
    attempts: 1,
  });
});
