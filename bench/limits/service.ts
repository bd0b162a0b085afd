// Usage: service.js KIND [shed]. A Fastify service of known capacity, which tells its parent its URL.
import { setTimeout as pause } from 'node:timers/promises';
import Fastify from 'fastify';
import { shed } from 'trysail/fastify';
import { CPU_TIME, QUERY_TIME, WORKERS } from './capacity.js';

const [kind, protection] = process.argv.slice(2);
const app = Fastify();
const shedder = protection === 'shed' ? shed() : undefined;
if (shedder) await app.register(shedder);

let workers = WORKERS;
let busy = 0;
const waiting: (() => void)[] = [];

function startWaiting(): void {
  for (; busy < workers && waiting.length > 0; busy++) waiting.shift()?.();
}

/** Stands for a database behind a pool: a fixed time for each query, and a queue without end. */
async function query(): Promise<void> {
  await new Promise<void>((resolve) => {
    waiting.push(resolve);
    startWaiting();
  });
  await pause(QUERY_TIME);
  busy--;
  startWaiting();
}

function compute(): void {
  for (const until = performance.now() + CPU_TIME; performance.now() < until; );
}

app.get('/', async () => {
  if (kind !== 'cpu') await (kind === 'io' ? query() : pause(QUERY_TIME));
  if (kind !== 'io') compute();
  return 'done';
});

process.on('message', (message: { workers: number }) => {
  workers = message.workers;
  startWaiting();
});
process.on('disconnect', () => process.exit());
shedder?.on('limitChanged', ({ to }) => process.send?.({ limit: to }));
const url = await app.listen({ host: '127.0.0.1', port: 0 });
process.send?.({ url, limit: shedder?.stats().limit });
