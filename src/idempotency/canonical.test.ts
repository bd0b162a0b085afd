import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { canonical } from './canonical.js';

it('writes two values alike exactly when they hold the same data', () => {
  // A small alphabet of the characters that the format itself uses makes collisions likely, if any exist.
  const word = fc.string({ unit: fc.constantFrom('1', ':', ',', '"', '}'), maxLength: 2 });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.oneof(word, fc.constantFrom(1, 11, true, null)),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(word, tie('value'), { maxKeys: 2, noNullPrototype: true }),
    ),
  }));
  const seen = new Map<string | undefined, unknown>();
  for (const each of fc.sample(value, { seed: 4, numRuns: 20_000 })) {
    const text = canonical(each);
    if (seen.has(text) && !isDeepStrictEqual(seen.get(text), each))
      expect(each).toEqual(seen.get(text));
    seen.set(text, each);
  }
  expect(seen.size).toBeGreaterThan(1000);
  expect(canonical({ a: 1, b: { c: 2, d: 3 } })).toBe(canonical({ b: { d: 3, c: 2 }, a: 1 }));
});

it('tells apart what parsers make beside JSON', () => {
  const values = [
    new Date(0),
    new Date(1),
    Buffer.from('a'),
    Buffer.from('b'),
    new Map([[1, 2]]),
    new Map([[1, 3]]),
    1n,
    2n,
  ];
  expect(new Set(values.map((value) => canonical({ value }))).size).toBe(values.length);
});

it('gives up on a value that contains itself', () => {
  const value: Record<string, unknown> = {};
  value.self = [value];
  expect(canonical(value)).toBeUndefined();
});
