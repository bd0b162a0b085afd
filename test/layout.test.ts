import { build } from 'esbuild';
import { expect, test } from 'vitest';

test('the root entry loads no HTTP or database code', async () => {
  const { metafile } = await build({
    entryPoints: ['src/index.ts'],
    bundle: true,
    platform: 'node',
    format: 'esm',
    write: false,
    metafile: true,
  });
  const parts = new Set(Object.keys(metafile.inputs).map((path) => path.split('/')[1]));
  expect(parts).toEqual(new Set(['core', 'idempotency', 'index.ts', 'lru-cache', 'policies']));
});
