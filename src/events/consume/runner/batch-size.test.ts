import { expect, test } from 'vitest';
import { BatchSize } from './batch-size.js';

const settings = {
  batch: 250,
  concurrency: 8,
  delivery: 'exactly-once',
  handleMany: undefined,
  handlerTimeout: 10_000,
  prefetch: 2000,
} as const;

/** The sizes of batches in a row, given what a commit takes, and a handler in a batch of some size. */
function sizesOf(commit: number, handler: (size: number) => number, count = 12): number[] {
  const batches = new BatchSize(settings);
  return Array.from({ length: count }, () => {
    const { size } = batches;
    batches.committed(size, size * handler(size), size * handler(size) + commit);
    return size;
  });
}

test('batches of quick handlers double until they are full', () => {
  expect(sizesOf(2, () => 0.1, 7)).toEqual([8, 16, 32, 64, 128, 250, 250]);
});

test('handlers that take far longer than a commit get one each', () => {
  expect(sizesOf(2, () => 20, 4)).toEqual([8, 1, 1, 1]);
});

test('the same handlers share commits when the database is far away', () => {
  expect(sizesOf(40, () => 20).at(-1)).toBe(40);
});

test('batches that wait for each other are tried ever more rarely', () => {
  const sizes = sizesOf(2, (size) => (size === 1 ? 5 : 30), 2000);

  expect(sizes.filter((size) => size > 1).length).toBeLessThan(30);
});

test('one slow batch does not stop batching', () => {
  const batches = new BatchSize(settings);

  batches.committed(1, 0.1, 2);
  batches.committed(8, 0.8, 200);

  expect(batches.size).toBe(16);
});

test('after trouble, batches stay smaller for a while and then grow back', () => {
  const batches = new BatchSize({ ...settings, handleMany() {} });
  const commit = (times: number): number => {
    while (times-- > 0) batches.committed(batches.size, 10, 12);
    return batches.size;
  };

  batches.troubled(250);

  expect([commit(10), commit(10)]).toEqual([125, 250]);
});
