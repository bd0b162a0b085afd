import assert from 'node:assert/strict';
import { SCALE } from '../size.js';
import { contenders, STAND_IN, type Work } from './contenders.js';
import { nanosecondsPerCall } from './timing.js';

const [name = '', scenario = '', size = '50'] = process.argv.slice(2);
const make = contenders[name];
assert(make);
const count = Number(size) * SCALE;
const failure = new Error('down');

async function holdInFlight(
  guard: NonNullable<typeof make>,
): Promise<{ bytes: number; nanoseconds: number }> {
  const { promise, release } = gate();
  const { call } = guard(() => promise, true);
  const heap = (): number => (gc?.(), process.memoryUsage().heapUsed);
  const [before, start] = [heap(), performance.now()];
  const calls = Array.from({ length: count }, call);
  const nanoseconds = ((performance.now() - start) * 1e6) / count;
  const bytes = (heap() - before) / count;
  release(1);
  assert.deepEqual(new Set(await Promise.all(calls)), new Set([1]));
  return { bytes, nanoseconds };
}

function gate(): { promise: Promise<number>; release: (value: number) => void } {
  let release = (_value: number): void => {};
  const promise = new Promise<number>((resolve) => (release = resolve));
  return { promise, release };
}

let calls = 0;
const works: Record<string, Work> = {
  success: async () => 1,
  signal: async ({ signal }) => (signal.aborted ? 0 : 1),
  // One in four fails, which leaves the breakers closed.
  failure: async () => (++calls % 4 === 0 ? Promise.reject(failure) : STAND_IN),
  open: async () => 1,
};

const work = works[scenario];
if (work) {
  const standsIn = scenario === 'open' || scenario === 'failure';
  const guarded = make(work, !standsIn);
  if (scenario === 'open') guarded.open();
  console.log(await nanosecondsPerCall(count, guarded.call, standsIn ? STAND_IN : 1));
} else {
  console.log(JSON.stringify(await holdInFlight(make)));
}
process.exit();
