// Usage: crowded.js CROWD URL. Trysail's drain, beside something that could slow it.
import { setTimeout as pause } from 'node:timers/promises';
import pg from 'pg';
import { openDatabase } from 'trysail/database';
import { type JobOptions, startWorker } from 'trysail/jobs';
import { drive } from '../harness.js';
import { CONCURRENCY, empty } from './contenders.js';

const [WARM_UP, MEASURED, LIST] = [20_000, 60_000, 5000];
const [crowd = '', url = ''] = process.argv.slice(2);
const db = await openDatabase(url);

async function fill(
  total: number,
  options: (index: number) => JobOptions = () => ({}),
): Promise<void> {
  await drive(2, total / LIST, (list) =>
    empty.addMany(
      db,
      Array.from({ length: LIST }, (_, index) => ({ data: {}, ...options(list * LIST + index) })),
    ),
  );
}

if (crowd === 'delayed') await fill(1_000_000, (index) => ({ delay: '1d', key: `user-${index}` }));
if (crowd === 'transaction') {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('begin isolation level repeatable read; select pg_current_xact_id()');
}
const due = crowd === 'waiting' ? 1_000_000 : WARM_UP + MEASURED;
await fill(due, (index) => (crowd === 'keys' ? { key: `tenant-${index % 10_000}` } : {}));
// What the filling left to write must not fall into the measurement.
await db.query('checkpoint');

const limitPerKey = crowd === 'keys' ? { running: 2 } : undefined;
const worker = await startWorker({
  db,
  job: empty,
  idempotent: true,
  run() {},
  concurrency: CONCURRENCY,
  limitPerKey,
});

async function reach(count: number): Promise<[count: number, time: number]> {
  while (worker.stats().completed < count) await pause(2);
  return [worker.stats().completed, performance.now()];
}
const [from, began] = await reach(WARM_UP);
const [to, ended] = await reach(WARM_UP + MEASURED);
globalThis.gc?.();
const heap = process.memoryUsage().heapUsed / 1e6;
console.log(JSON.stringify({ rate: ((to - from) * 1000) / (ended - began), heap }));
process.exit(0);
