import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import { Pool } from 'undici';
import { percentile } from '../harness.js';
import { CAPACITY, PATIENCE, WORKERS } from './capacity.js';

/** A stretch of constant load. `load` and `capacity` are multiples of the service's full capacity. */
export interface Phase {
  seconds: number;
  load: number;
  capacity?: number;
}

/** What happened in one run. Times are seconds from its start, and latencies are milliseconds. */
export interface Trace {
  /** The successes that came within the caller's patience. */
  answers: { at: number; latency: number }[];
  limits: { at: number; limit: number }[];
}

/** Bounds the sockets. Requests beyond it wait in the client, and that wait counts as latency. */
const CONNECTIONS = 900;

/** Offers a service requests on a schedule that does not wait for its answers. */
export async function overload(
  kind: keyof typeof CAPACITY,
  protection: 'shed' | 'none',
  phases: readonly Phase[],
): Promise<Trace> {
  const service = fork(new URL('service.js', import.meta.url), [kind, protection]);
  const [ready] = (await once(service, 'message')) as [{ url: string; limit: number }];
  const pool = new Pool(ready.url, { connections: CONNECTIONS });
  const startedAt = performance.now();
  const elapsed = (): number => performance.now() - startedAt;
  const trace: Trace = { answers: [], limits: [{ at: 0, limit: ready.limit }] };
  service.on('message', ({ limit }: { limit: number }) =>
    trace.limits.push({ at: elapsed() / 1000, limit }),
  );

  async function request(dueAt: number): Promise<void> {
    const { statusCode, body } = await pool.request({ method: 'GET', path: '/' });
    const text = await body.text();
    const latency = elapsed() - dueAt;
    if (statusCode !== 200 || text !== 'done' || latency > PATIENCE) return;
    trace.answers.push({ at: elapsed() / 1000, latency });
  }

  try {
    let dueAt = 0;
    for (const { seconds, load, capacity = 1 } of phases) {
      service.send({ workers: WORKERS * capacity });
      for (
        const endAt = dueAt + seconds * 1000;
        dueAt < endAt;
        dueAt += 1000 / (load * CAPACITY[kind])
      ) {
        const early = dueAt - elapsed();
        if (early > 0) await pause(early);
        // A request that fails is simply not among the answers.
        request(dueAt).catch(() => {});
      }
    }
    return trace;
  } finally {
    service.kill('SIGKILL');
    await pool.destroy();
  }
}

/** The answers a second, and their 99th percentile of latency, between two times. */
export function between(
  { answers }: Trace,
  from: number,
  to: number,
): { goodput: number; p99: number } {
  const latencies = answers.filter(({ at }) => at >= from && at < to).map(({ latency }) => latency);
  return { goodput: latencies.length / (to - from), p99: percentile(latencies, 0.99) };
}
