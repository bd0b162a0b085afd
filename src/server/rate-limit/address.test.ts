import fc from 'fast-check';
import { expect, it } from 'vitest';
import { clientOf } from './address.js';

it.each([
  [
    '203.0.113.7',
    [
      '203.0.113.7',
      '203.0.113.7:51234',
      ' 203.0.113.7 ',
      '::ffff:203.0.113.7',
      '[::FFFF:cb00:7107]:80',
      '64:ff9b::203.0.113.7',
      '64:ff9b::cb00:7107',
      '::ffff:0:cb00:7107',
      '::cb00:7107',
      '2002:cb00:7107::1',
      '2002:cb00:7107:ffff::2',
      '2001:0:4136:e378:8000:63bf:34ff:8ef8',
    ],
  ],
  [
    '2001:db8:0:1::/64',
    ['2001:db8:0:1::1', '2001:DB8:0000:0001:a:b:c:d', '[2001:db8:0:1::2]:443', '[2001:db8:0:1::3]'],
  ],
  ['fe80::/64', ['fe80::1%eth0', 'fe80::2%eth1']],
  ['unknown', [undefined, '', 'unknown', '_hidden', '999.1.1.1', 'x'.repeat(9000)]],
])('names one client %s however it is written', (client, spellings) => {
  expect(spellings.map((address) => clientOf(address, 64))).toEqual(spellings.map(() => client));
});

it.each([
  ['64:ff9b::203.0.113.7', '64:ff9b::203.0.113.8'],
  ['64:ff9b:1::203.0.113.7', '64:ff9b:1::203.0.113.8'],
  ['2001:0:4136:e378:8000:63bf:34ff:8ef8', '2001:0:4136:e378:8000:63bf:34ff:8ef7'],
])('keeps the IPv4 clients %s and %s apart', (one, other) => {
  expect(clientOf(one, 64)).not.toBe(clientOf(other, 64));
});

it('gives no new allowance for an IPv4 address that a subscriber writes into its own network', () => {
  expect(clientOf('2001:db8::5efe:203.0.113.7', 64)).toBe('2001:db8::/64');
});

it('keeps networks apart at the given prefix', () => {
  expect(clientOf('2001:db8:0:2::1', 64)).toBe('2001:db8:0:2::/64');
  expect(clientOf('2001:db8:0:12ff::1', 56)).toBe('2001:db8:0:1200::/56');
  expect(clientOf('2001:db8::1', 128)).toBe('2001:db8::1/128');
});

it('gives a short name for any text', () => {
  const noise = fc.string({ unit: fc.constantFrom(...'0129af:.[]% x'.split('')) });
  const property = fc.property(noise, (address) => {
    expect(clientOf(address, 64)).toMatch(/^(unknown|[\da-f:./]{3,43})$/);
  });
  fc.assert(property, { seed: 64, numRuns: 2000 });
});
