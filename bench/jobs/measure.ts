// Usage: measure.js WORK CONTENDER URL
import { setTimeout as pause } from 'node:timers/promises';
import { queryOnce } from '../../test/support/postgres.js';
import { drive, percentile } from '../harness.js';
import { SCALE } from '../size.js';
import { contenders, ON_REDIS, type Queue } from './contenders.js';

const LIST = 1000;
const [work = '', name = '', url = ''] = process.argv.slice(2);

/** Calls each second, over `duration` milliseconds. */
async function rateOf(
  callers: number,
  duration: number,
  call: () => Promise<unknown>,
): Promise<number> {
  const began = performance.now();
  let calls = 0;
  async function caller(): Promise<void> {
    for (; performance.now() - began < duration; calls++) await call();
  }
  await Promise.all(Array.from({ length: callers }, caller));
  return (calls * 1000) / (performance.now() - began);
}

async function warmRateOf(callers: number, call: () => Promise<unknown>): Promise<number> {
  await rateOf(callers, 500, call);
  return rateOf(callers, 1000 * SCALE, call);
}

async function drain(queue: Queue, total: number): Promise<number> {
  await drive(2, total / LIST, () => queue.addMany(LIST));
  if (name !== ON_REDIS) await queryOnce(url, 'analyze');
  let [handled, began, finish] = [0, 0, (): void => {}];
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const working = await queue.work(() => {
    began ||= performance.now();
    if (++handled === total) finish();
  });
  await finished;
  await working.stored();
  const rate = (total * 1000) / (performance.now() - began);
  await working.stop();
  if (handled !== total) throw new Error(`${name} ran ${handled} of ${total} jobs.`);
  return rate;
}

async function latency(queue: Queue): Promise<number> {
  let start = (_time: number): void => {};
  await queue.work(() => start(performance.now()));
  const waits: number[] = [];
  for (const until = performance.now() + 1800; performance.now() < until; ) {
    await pause(12);
    const started = new Promise<number>((resolve) => (start = resolve));
    const began = performance.now();
    await queue.add();
    waits.push((await started) - began);
  }
  return percentile(waits.slice(waits.length / 3), 0.5);
}

const works: Record<string, (queue: Queue) => Promise<number>> = {
  add: (queue) => warmRateOf(64, () => queue.add()),
  addMany: async (queue) => LIST * (await warmRateOf(4, () => queue.addMany(LIST))),
  drain: (queue) => drain(queue, 20_000).then(() => drain(queue, 50_000 * SCALE)),
  latency,
};

const queue = await contenders[name]?.(url);
if (!queue || !works[work])
  throw new Error(`There is no contender "${name}", or no work "${work}".`);
console.log(await works[work](queue));
// The server is thrown away, and some peers take seconds to close.
process.exit(0);
