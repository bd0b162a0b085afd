import { gather, outcomeOf, Refusal } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { failing, held, never } from '../../../test/policies/scenario.js';

test('returns what came in time and what failed, by name, and aborts the slow', async () => {
  const clock = manualClock();
  const slow = held();
  const result = gather(
    { quick: () => 1, refusing: failing(new Refusal('no')), slow: slow.action },
    { timeout: '1s', clock },
  );
  await clock.advance('1s');
  const { values, failures } = await result;
  expect(values).toEqual({ quick: 1 });
  expect(Object.entries(failures).map(([name, error]) => [name, outcomeOf(error)])).toEqual([
    ['refusing', 'refused'],
    ['slow', 'unknown'],
  ]);
  expect(slow.run(0).call.signal.aborted).toBe(true);
});

test("rejects with the caller's abort reason", async () => {
  const controller = new AbortController();
  const result = gather({ never }, { timeout: '1m', signal: controller.signal });
  controller.abort();
  await expect(result).rejects.toBe(controller.signal.reason);
});

test('a promise in place of an action is named', async () => {
  await expect(gather({ eager: Promise.resolve(1) as never }, { timeout: 5 })).rejects.toThrow(
    '"eager" must be a function',
  );
});
