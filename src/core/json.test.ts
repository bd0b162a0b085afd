import { expect, test } from 'vitest';
import { readJson, writeJson } from './json.js';

const write = (value: unknown) => writeJson(value, 'The value', 100);

test('plain data, dates and undefined pass through', () => {
  expect(readJson(write({ at: new Date(0), list: [1, null, '\0'], gone: undefined }))).toEqual({
    at: '1970-01-01T00:00:00.000Z',
    list: [1, null, '\0'],
  });
  expect(readJson(write(undefined))).toBeUndefined();
});

test.each([
  [{ total: 1n }, '"total" is a bigint'],
  [{ items: new Map([[1, 2]]) }, '"items" is of type Map'],
  [{ reply: Promise.resolve() }, '"reply" is of type Promise'],
  [{ price: Number.NaN }, '"price" is NaN'],
  [() => 1, 'it is a function'],
])('what JSON would lose is named: %#', (value, reason) => {
  expect(() => write(value)).toThrow(`The value cannot be stored as JSON: ${reason}.`);
});

test('a cycle and endless nesting are refused', () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  let deep: unknown[] = [];
  for (let level = 0; level < 100_000; level++) deep = [deep];
  expect(() => write(cycle)).toThrow(/circular/);
  expect(() => writeJson(deep, 'The value', 1e6)).toThrow(/nests too deep/);
});

test('the limit counts bytes', () => {
  expect(write('é'.repeat(49))).toHaveLength(51);
  expect(() => write('é'.repeat(50))).toThrow(/larger than 100 bytes/);
});
