import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseRetryAfter } from './retry-after.js';

const now = Date.UTC(2027, 0, 2, 8, 0, 0);

test.for([
  ['1.2', 1200],
  ['120', 120_000],
  [' 0 ', 0],
  ['Sat, 02 Jan 2027 08:00:30 GMT', 30_000],
  ['Saturday, 02-Jan-27 08:00:30 GMT', 30_000],
  ['Sat Jan  2 08:00:30 2027', 30_000],
  ['Sunday, 06-Nov-94 08:49:37 GMT', 0],
] as const)('%j means %i ms', ([value, wait]) => {
  expect(parseRetryAfter(value, now)).toBe(wait);
});

test.for(['', '-1', '1.', '1e3', 'soon', '2027-01-02', 'Sat, 31 Feb 2027 08:00:30 GMT', '5, 6'])(
  '%j is ignored',
  (value) => {
    expect(parseRetryAfter(value, now)).toBeUndefined();
  },
);

test("a date is measured by the server's clock", () => {
  expect(
    parseRetryAfter('Sat, 02 Jan 2027 09:00:05 GMT', now, 'Sat, 02 Jan 2027 09:00:00 GMT'),
  ).toBe(5000);
});

test('any text gives nothing or a safe wait, and any real date is read exactly', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.stringMatching(/^\d{0,400}$/));
  const date = fc.date({ min: new Date(now), max: new Date('9999-01-01'), noInvalidDate: true });
  const property = fc.property(text, date, (value, until) => {
    expect(Number.isSafeInteger(parseRetryAfter(value, now, value) ?? 0)).toBe(true);
    expect(parseRetryAfter(until.toUTCString(), now)).toBe(
      Number(until) - until.getUTCMilliseconds() - now,
    );
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
