import { fallback, outcomeOf, pipeline, Refusal, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { failing, never } from '../../../test/policies/scenario.js';

test('stands in for a failure, and marks the result as degraded', async () => {
  const policy = fallback(0);
  expect(await policy.settle(() => 5)).toEqual({ ok: true, value: 5, degraded: false });
  expect(await policy.settle(failing())).toEqual({ ok: true, value: 0, degraded: true });
  expect(policy.stats()).toMatchObject({ calls: 2, fallbacks: 1 });
});

test('a function is given the error, with its outcome', async () => {
  const options = { classify: () => 'not-run' as const };
  expect(await fallback(outcomeOf).run(failing(), options)).toBe('not-run');
  expect(await fallback(async (error) => outcomeOf(error)).run(failing())).toBe('unknown');
});

test('it covers a refusal only if whenError says so', async () => {
  const refuse = failing(new Refusal('no'));
  await expect(fallback(0).run(refuse)).rejects.toThrow('no');
  expect(await fallback(0, { whenError: (_, outcome) => outcome === 'refused' }).run(refuse)).toBe(
    0,
  );
});

test("it never covers the caller's abort", async () => {
  const controller = new AbortController();
  const call = fallback(0, { whenError: () => true }).run(never, { signal: controller.signal });
  controller.abort();
  await expect(call).rejects.toBe(controller.signal.reason);
});

test('a stand-in that throws cannot turn doubt into a refusal', async () => {
  const policy = fallback(() => {
    throw new Refusal('translated');
  });
  expect(await policy.settle(failing())).toMatchObject({
    error: { message: 'translated' },
    outcome: 'unknown',
  });
});

test('a stand-in that hangs meets an outer timeout', async () => {
  const clock = manualClock();
  let signal: AbortSignal | undefined;
  const hanging = fallback((_, call) => ((signal = call.signal), never()));
  const result = pipeline(timeout(10, { clock }), hanging).settle(failing());
  await clock.advance(10);
  expect(await result).toMatchObject({ error: { code: 'TIMEOUT' } });
  expect(signal?.aborted).toBe(true);
});
