// Usage: million.js SETUP. Drains the whole backlog, and prints the rate and the heap along the way.
import { setTimeout as pause } from 'node:timers/promises';
import { startTrysail } from './trysail.js';
import { checkBalances, type Setup } from './work.js';

const setup: Setup = JSON.parse(process.argv[2] ?? '');
const running = await startTrysail(setup, 'batch: 250, tx.queue');
const start = performance.now();

async function heapAt(share: number): Promise<number> {
  while (running.count() < setup.events * share) await pause(20);
  globalThis.gc?.();
  return process.memoryUsage().heapUsed / 1e6;
}

const early = await heapAt(0.1);
const late = await heapAt(0.9);
while (running.count() < setup.events) await pause(20);
const rate = (setup.events / (performance.now() - start)) * 1000;
await running.stop();
await checkBalances(setup.database, setup.events);
console.log(JSON.stringify({ rate, early, late }));
