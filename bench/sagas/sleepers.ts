// Usage: sleepers.js EMPTY_URL CROWDED_URL SLEEPERS
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { countSagas } from 'trysail/sagas';
import { drive, percentile } from '../harness.js';
import { counting, startTrysail } from './contenders.js';
import { rateOf } from './rate.js';

const [emptyUrl = '', crowdedUrl = '', given] = process.argv.slice(2);
const sleepers = Number(given);
const [empty, crowded] = await Promise.all([startTrysail(emptyUrl), startTrysail(crowdedUrl)]);

function heapInMegabytes(): number {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed / 1e6;
}

for (const engine of [empty, crowded]) await rateOf(engine, 64, 500);
const heapBefore = heapInMegabytes();
await drive(100, sleepers, (index) =>
  crowded.sagas.start(counting, { id: `sleeper-${index}`, input: -1 }),
);
while ((await countSagas(crowded.db)).byStatus.waiting < sleepers) await pause(200);
const heapAfter = heapInMegabytes();
assert.equal(crowded.sagas.stats().running, 0);

// Short turns in alternation, so that a busy moment on the machine falls on both alike.
const rates: [number[], number[]] = [[], []];
for (let turn = 0; turn < 5; turn++) {
  rates[0].push(await rateOf(empty, 64, 400));
  rates[1].push(await rateOf(crowded, 64, 400));
}
await Promise.all([empty.stop(), crowded.stop()]);
const [rateBefore, rateAfter] = rates.map((each) => percentile(each, 0.5));
console.log(JSON.stringify({ heapBefore, heapAfter, rateBefore, rateAfter }));
