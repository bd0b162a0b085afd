import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { percentile } from '../harness.js';

const ROUND_MS = 120;

/** The median nanoseconds a call over five rounds, after two to warm up. Every result is checked. */
export async function nanosecondsPerCall(
  callers: number,
  call: () => Promise<unknown>,
  expected: unknown,
): Promise<number> {
  const rounds: number[] = [];
  let each = Math.ceil(2000 / callers);
  const caller = async (): Promise<void> => {
    for (let index = 0; index < each; index++) {
      const result = await call();
      if (result !== expected) assert.equal(result, expected);
    }
  };
  for (let round = 0; round < 8; round++) {
    const start = performance.now();
    await Promise.all(Array.from({ length: callers }, caller));
    const elapsed = performance.now() - start;
    if (round > 2) rounds.push((elapsed * 1e6) / (each * callers));
    each = Math.ceil((each * ROUND_MS) / elapsed);
    await nextTurn();
  }
  return percentile(rounds, 0.5);
}
