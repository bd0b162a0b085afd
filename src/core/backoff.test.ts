import { expect, test } from 'vitest';
import { backoffRule } from './backoff.js';

const backoff = (options: object) => backoffRule()(options, 'backoff');

test('waits double up to the maximum', () => {
  expect([1, 2, 3, 8, 9].map(backoff({ jitter: false }))).toEqual([100, 200, 400, 10_000, 10_000]);
});

test('attempt 10,000 still has a delay within its bounds', () => {
  expect(backoff({ random: () => 0 })(10_000)).toBe(5000);
  expect(backoff({ random: () => 1 })(10_000)).toBe(10_000);
  expect(backoff({ initial: 0 })(10_000)).toBe(0);
});
