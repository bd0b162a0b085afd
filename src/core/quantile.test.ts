import { expect, test } from 'vitest';
import { Quantiles } from './quantile.js';

test('estimates are at most 5% high, and never low', () => {
  const quantiles = new Quantiles();
  expect(quantiles.at(0.5)).toBeUndefined();
  for (let sample = 1; sample <= 1000; sample++) quantiles.add(sample);
  for (const share of [0.01, 0.5, 0.95, 1]) {
    expect(quantiles.at(share)).toBeGreaterThanOrEqual(share * 1000);
    expect(quantiles.at(share)).toBeLessThanOrEqual(share * 1050);
  }
});

test('with a memory, old samples fade', () => {
  const quantiles = new Quantiles(100);
  for (let index = 0; index < 1500; index++) quantiles.add(index < 1000 ? 500 : 0);
  expect(quantiles.at(0.95)).toBeLessThan(1);
});
