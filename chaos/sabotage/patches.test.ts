import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { scheduleFaults } from '../faults/schedule.js';
import { patch, SABOTAGES } from './patches.js';

it.each(SABOTAGES)('can still break the $name', (sabotage) => {
  const source = readFileSync(new URL(`../../${sabotage.file}`, import.meta.url), 'utf8');
  expect(patch(source, sabotage)).not.toBe(source);
  expect(() => patch(source + source, sabotage)).toThrow('2 times');

  const allows = (kind: string, target: string): boolean =>
    new RegExp(sabotage.faults).test(`${kind} ${target}`);
  expect(scheduleFaults({ seed: 1, seconds: 2, perSecond: 2, allows })).toHaveLength(4);
});
