import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from './duration.js';
import { UsageError } from './errors.js';

test.for([
  [250, 250],
  ['250', 250],
  ['200ms', 200],
  ['1.5s', 1500],
  ['1.1s', 1100],
  ['.5s', 500],
  ['2m', 120_000],
  ['1h', 3_600_000],
  ['7d', 604_800_000],
  [' 10 s\r\n', 10_000],
  ['5S', 5000],
  ['0s', 0],
])('%j is %i ms', ([written, milliseconds]) => {
  expect(parseDuration(written)).toBe(milliseconds);
});

test.for([
  -1,
  Number.NaN,
  Infinity,
  '',
  's',
  '-1s',
  '1e3',
  '1,5s',
  '1M',
  '1w',
  '1h30m',
  undefined,
  null,
  {},
])('%j is refused, by the name given', (written) => {
  expect(() => parseDuration(written, 'TIMEOUT')).toThrow(/^TIMEOUT must be milliseconds or text/);
});

test('any text gives a safe number or a short, clear error', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.stringMatching(/^[\d. ]{0,400}(ms|s|m|h|d)?$/),
  );
  const check = (written: string) => {
    let result: unknown;
    try {
      result = parseDuration(written);
    } catch (error) {
      return error instanceof UsageError && error.message.length < 500;
    }
    return typeof result === 'number' && result >= 0 && result <= Number.MAX_SAFE_INTEGER;
  };
  expect(fc.check(fc.property(text, check), { seed: 1, numRuns: 3000 }).counterexample).toBeNull();
  expect(check(`${'1'.repeat(2_000_000)}x`)).toBe(true);
});

test('durations are written in their largest unit', () => {
  expect([0, 200, 1500, 120_000, 604_800_000].map(formatDuration)).toEqual([
    '0ms',
    '200ms',
    '1.5s',
    '2m',
    '7d',
  ]);
});
