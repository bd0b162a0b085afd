import { expect, onTestFinished, test } from 'vitest';
import { startChild } from '../../test/support/child.js';

test('the webhooks demo delivers each once, and the backlog delays nobody else', {
  timeout: 240_000,
}, async () => {
  const demo = startChild(new URL('demo.ts', import.meta.url));
  onTestFinished(async () => {
    await demo.kill('SIGTERM');
  });
  expect((await demo.exited).code, demo.output()).toBe(0);
  const output = demo.output();
  expect(output).toMatch(/killed with SIGKILL\. +waiting: down 50, busy [1-9]\d*, quiet 0/);
  expect(output).toMatch(/^ +down +50 +50 +[1-9]/m);
  expect(output).toMatch(/^ +busy +4000 +4000 +0 /m);
  expect(output).toMatch(/^ +quiet +20 +20 +0 /m);
  expect(output).toMatch(/passed at least [1-9]\d* older ones/);
});
