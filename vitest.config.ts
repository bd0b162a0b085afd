import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const paths: Record<string, [string]> = JSON.parse(readFileSync(here('tsconfig.json'), 'utf8'))
  .compilerOptions.paths;

export default defineConfig({
  resolve: {
    alias: Object.entries(paths).map(([name, [source]]) => ({
      find: new RegExp(`^${name}$`),
      replacement: here(source),
    })),
  },
  test: {
    include: ['{src,test,examples,chaos}/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Generous, because these only catch a hang: no test asserts on speed.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 20 } },
    execArgv: ['--expose-gc'],
    maxWorkers: 2,
  },
});
