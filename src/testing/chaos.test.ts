import { pipeline, timeout } from 'trysail';
import { chaos, manualClock } from 'trysail/testing';
import { expect, test, vi } from 'vitest';

test.for([
  ['notRun', 'not-run', 0],
  ['refuse', 'refused', 0],
  ['lostRequest', 'unknown', 0],
  ['lostReply', 'unknown', 1],
  ['hang', 'unknown', 0],
  ['slow', undefined, 1],
] as const)('%s ends as %s, having run the action %i times', async ([fault, outcome, runs]) => {
  const clock = manualClock();
  const action = vi.fn();
  const call = pipeline(timeout('2s', { clock }), chaos({ seed: 1, [fault]: 1, clock })).settle(
    action,
  );
  await clock.advance('2s');
  const result = await call;
  expect([result.ok ? undefined : result.outcome, action.mock.calls.length]).toEqual([
    outcome,
    runs,
  ]);
});

test('a seed repeats its faults, at about the share asked for', async () => {
  const faults = async (seed: number) => {
    const policy = chaos({ seed, notRun: 0.3 });
    return Promise.all(
      Array.from({ length: 1000 }, async () => !(await policy.settle(() => 1)).ok),
    );
  };
  const first = await faults(1);
  expect(await faults(1)).toEqual(first);
  expect(await faults(2)).not.toEqual(first);
  expect(first.filter(Boolean).length / 1000).toBeCloseTo(0.3, 1);
});
