import { expect, it } from 'vitest';
import { FAULT_KINDS, scheduleFaults } from './schedule.js';

const plan = { seed: 1, seconds: 25, perSecond: 2, allows: () => true };

it('gives the same faults for the same seed, and others for another', () => {
  expect(scheduleFaults(plan)).toEqual(scheduleFaults(plan));
  expect(scheduleFaults({ ...plan, seed: 2 })).not.toEqual(scheduleFaults(plan));
});

it('deals every kind within fifty faults, in the time given', () => {
  const faults = scheduleFaults(plan);
  expect(new Set(faults.map(({ kind }) => kind))).toEqual(new Set(FAULT_KINDS));
  expect(faults.every(({ at }) => at >= 0 && at < 25_000)).toBe(true);
});
