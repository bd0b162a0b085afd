import { drive, percentile } from '../harness.js';

/** An operation, and how many callers make it at once. */
export interface Load {
  callers: number;
  call: () => Promise<unknown>;
}

const WARM_UP = 600;
const ROUND = 130;
const ROUNDS = 3;

async function rateOf({ callers, call }: Load, duration: number): Promise<number> {
  const start = performance.now();
  let calls = 0;
  await drive(callers, callers, async () => {
    for (; performance.now() - start < duration; calls++) await call();
  });
  return (calls * 1000) / (performance.now() - start);
}

/** Each load's median rate. They take short turns, so that a busy moment falls on all alike. */
export async function ratesOf(loads: Load[]): Promise<number[]> {
  for (const load of loads) await rateOf(load, WARM_UP / loads.length);
  const rates = loads.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, load] of loads.entries()) rates[index]?.push(await rateOf(load, ROUND));
  }
  return rates.map((each) => percentile(each, 0.5));
}
