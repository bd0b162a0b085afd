import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

// The test runner strips types, so the files of expectations are put through the compiler.
test('results, events and options are inferred', async () => {
  const compile = promisify(execFile)('npx', ['tsc', '-p', 'test/policies/types']);
  expect(
    await compile.then(
      () => '',
      (error) => error.stdout || error.message,
    ),
  ).toBe('');
});
