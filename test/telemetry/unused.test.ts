import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const script = `
  import { createRequire } from 'node:module';
  const { cache } = createRequire(process.cwd() + '/');
  const isLoaded = () => Object.keys(cache).some((path) => path.includes('@opentelemetry'));
  const { standard } = await import('trysail');
  const { instrument } = await import('trysail/otel');
  await Promise.all(['http', 'events', 'sagas', 'express'].map((part) => import('trysail/' + part)));
  const policy = standard({ idempotent: true });
  await policy.run(() => 1);
  const before = isLoaded();
  instrument(policy);
  console.log(before, isLoaded());
`;

test('OpenTelemetry is not loaded before instrument is called, and keeps no process alive', async () => {
  const command = ['--import', 'tsx', '--input-type=module', '--eval', script];
  const { stdout } = await promisify(execFile)(process.execPath, command);
  expect(stdout.trim()).toBe('false true');
});
