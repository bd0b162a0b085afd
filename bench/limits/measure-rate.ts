// Usage: measure-rate.js CONTENDER WORK CALLERS [REDIS_URL]. Prints decisions a second, or megabytes.

import { drive, percentile } from '../harness.js';
import { SCALE } from '../size.js';
import { limiters, type Take } from './limiters.js';

const WARM_UP_MS = 400;
const ROUND_MS = 200;
const ROUNDS = 5;

const [name = '', work = '', callers = '', url] = process.argv.slice(2);
const take = limiters[name]?.(work === 'denied' ? 1 : 1e9, url) as Take;

/** Makes `total` calls and returns how many were allowed. Every contender's result is awaited. */
async function countAllowed(total: number, keyOf: (index: number) => string): Promise<number> {
  const atOnce = url ? 256 * SCALE : 1;
  let started = 0;
  let allowed = 0;
  await drive(atOnce, atOnce, async () => {
    while (started < total) {
      try {
        const result = (await take(keyOf(started++))) as { allowed?: boolean };
        if (result.allowed !== false) allowed++;
      } catch (denial) {
        if (denial instanceof Error && !('retryAfter' in denial)) throw denial;
      }
    }
  });
  return allowed;
}

async function speed(): Promise<number> {
  const keys = Array.from({ length: Number(callers) * SCALE }, (_, index) => `caller-${index}`);
  const keyOf = (index: number): string => keys[index % keys.length] as string;
  const batch = 10_000;
  await countAllowed(keys.length, keyOf);

  async function round(milliseconds: number): Promise<number> {
    const startedAt = performance.now();
    let calls = 0;
    for (; performance.now() - startedAt < milliseconds; calls += batch) {
      const allowed = await countAllowed(batch, keyOf);
      if (allowed !== (work === 'denied' ? 0 : batch))
        throw new Error(`${name} allowed ${allowed}.`);
    }
    return (calls * 1000) / (performance.now() - startedAt);
  }

  await round(WARM_UP_MS);
  const rounds: number[] = [];
  while (rounds.length < ROUNDS) rounds.push(await round(ROUND_MS));
  return percentile(rounds, 0.5);
}

async function memory(): Promise<number> {
  const heap = (): number => (globalThis.gc?.(), process.memoryUsage().heapUsed);
  const before = heap();
  const allowed = await countAllowed(Number(callers), (index) => `caller-${index}`);
  if (allowed !== Number(callers)) throw new Error(`${name} allowed ${allowed}.`);
  const grown = heap() - before;
  // Used once more, so that it cannot have been collected.
  await take('caller-0');
  return grown / 2 ** 20;
}

console.log(await (work === 'memory' ? memory() : speed()));
process.exit();
