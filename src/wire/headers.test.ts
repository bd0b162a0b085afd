import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  HEADER,
  type HeaderValue,
  readFlag,
  readIdempotencyKey,
  readOutcomeMark,
  readRetryAttempt,
  readTimeout,
  writeIdempotencyKey,
  writeTimeout,
} from './headers.js';

const seeded = { seed: 9110, numRuns: 1000 };
const timeoutOf = (headers: Record<string, HeaderValue>) => readTimeout((name) => headers[name]);
const noise = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...'0123456789.,;="\\ -+eHMSmun'.split('')) }),
);
const anyHeader = fc.oneof(noise, fc.array(noise), fc.constant(undefined));

describe('timeouts', () => {
  it.each<readonly [string, HeaderValue, number | undefined]>([
    [HEADER.timeout, '250', 250],
    [HEADER.timeout, ' 0 ', 0],
    [HEADER.timeout, '900, 300', 300],
    [HEADER.timeout, ['900', '300'], 300],
    [HEADER.timeout, '9'.repeat(400), Number.MAX_SAFE_INTEGER],
    [HEADER.grpcTimeout, '2H', 7_200_000],
    [HEADER.grpcTimeout, '2M', 120_000],
    [HEADER.grpcTimeout, '2S', 2000],
    [HEADER.grpcTimeout, '2m', 2],
    [HEADER.grpcTimeout, '2000u', 2],
    [HEADER.grpcTimeout, '2000000n', 2],
    [HEADER.grpcTimeout, '123456789S', undefined],
    [HEADER.envoyTimeout, '15000', 15_000],
    [HEADER.envoyTimeout, '0', undefined],
    ...['', '-1', '1e3', '0x10', 'NaN', '5s'].map(
      (bad) => [HEADER.timeout, bad, undefined] as const,
    ),
  ])('reads %s: %j', (name, value, expected) => {
    expect(timeoutOf({ [name]: value })).toBe(expected);
  });

  it('takes the shortest of several', () => {
    const headers = { [HEADER.timeout]: '900', 'grpc-timeout': '1S', [HEADER.envoyTimeout]: '400' };
    expect(timeoutOf(headers)).toBe(400);
  });

  it('reads back what it wrote, never shorter', () => {
    const property = fc.property(fc.double({ min: 0, max: 1e15, noNaN: true }), (time) => {
      expect(timeoutOf({ [HEADER.timeout]: writeTimeout(time) })).toBe(Math.ceil(time));
    });
    fc.assert(property, seeded);
  });
});

describe('idempotency keys', () => {
  it.each([
    ['8e03978e-40d5', '8e03978e-40d5'],
    ['"8e03978e-40d5"', '8e03978e-40d5'],
    ['  order 17 ', 'order 17'],
    [String.raw`"a, \"b\" \\"`, 'a, "b" \\'],
    ['"a";version=2', 'a'],
    ['k'.repeat(255), 'k'.repeat(255)],
  ])('reads %s', (value, key) => {
    expect(readIdempotencyKey(value)).toEqual({ key });
  });

  it.each([
    ['', /1 to 255/],
    ['""', /1 to 255/],
    ['k'.repeat(256), /not 256/],
    ['"open', /quoted string/],
    ['"a", "b"', /quoted string/],
    [['a', 'b'], /Send one/],
    ['clé', /ASCII/],
  ])('names the problem with %j', (value, problem) => {
    expect(readIdempotencyKey(value)?.problem).toMatch(problem);
  });

  it('reads back every key that it writes', () => {
    const keys = fc.string({ unit: 'grapheme-ascii', minLength: 1, maxLength: 255 });
    const property = fc.property(keys, (key) => {
      expect(readIdempotencyKey(writeIdempotencyKey(key))).toEqual({ key });
    });
    fc.assert(property, seeded);
  });

  it('refuses to write a key that would break out of its header', () => {
    expect(() => writeIdempotencyKey('a\r\nx-admin: 1')).toThrow(/printable ASCII/);
  });
});

it('reads flags, marks and attempts', () => {
  expect(['true', ' False', '1', undefined].map(readFlag)).toEqual([
    true,
    false,
    undefined,
    undefined,
  ]);
  expect(['not-run', 'in-flight', 'not-run, unknown', null].map(readOutcomeMark)).toEqual([
    'not-run',
    'in-flight',
    'unknown',
    undefined,
  ]);
  expect(['2', '0', 'x', '1, 3', undefined].map(readRetryAttempt)).toEqual([2, 0, 0, 3, 0]);
});

it('gives a usable value or none, whatever a header holds', () => {
  const property = fc.property(anyHeader, (value) => {
    const timeout = readTimeout(() => value) ?? 0;
    expect(timeout >= 0 && timeout <= Number.MAX_SAFE_INTEGER).toBe(true);
    expect(Number.isSafeInteger(readRetryAttempt(value))).toBe(true);
    expect(readIdempotencyKey(value)?.key ?? 'none').toMatch(/^[ -~]{1,255}$/);
  });
  fc.assert(property, seeded);
});
