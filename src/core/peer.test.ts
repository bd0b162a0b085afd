import { expect, test } from 'vitest';
import { loadPeer, requirePeer } from './peer.js';

test('a missing peer gives its install line', async () => {
  expect(() => requirePeer('no-such-driver')).toThrow('Run: npm install no-such-driver');
  const name = 'no-such-driver';
  await expect(loadPeer(name, () => import(name))).rejects.toMatchObject({
    code: 'MISSING_DEPENDENCY',
  });
});
