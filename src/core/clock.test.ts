import { expect, test } from 'vitest';
import { systemClock } from './clock.js';

const after = (delay: number) =>
  new Promise<void>((resolve) => systemClock.setTimer(resolve, delay));

test('a timer never fires early', async () => {
  for (let round = 0; round < 50; round++) {
    const start = systemClock.now();
    await after(1.5);
    expect(systemClock.now() - start).toBeGreaterThanOrEqual(1.5);
  }
});

test('a delay past what setTimeout can hold does not fire at once', async () => {
  let fired = false;
  const timer = systemClock.setTimer(() => (fired = true), 30 * 86_400_000);
  await after(5);
  timer.cancel();
  expect(fired).toBe(false);
});
