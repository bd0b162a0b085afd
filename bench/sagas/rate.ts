import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { type Engine, STEPS } from './contenders.js';

/** Sagas finished each second over `duration` milliseconds, with `callers` at a time. */
export async function rateOf(engine: Engine, callers: number, duration: number): Promise<number> {
  const began = performance.now();
  let finished = 0;
  async function caller(): Promise<void> {
    while (performance.now() - began < duration) {
      const input = finished;
      assert.equal(await engine.run(randomUUID(), input), input + STEPS.length);
      finished++;
    }
  }
  await Promise.all(Array.from({ length: callers }, caller));
  return (finished * 1000) / (performance.now() - began);
}
