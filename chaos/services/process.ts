import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import { type Database, openDatabase } from 'trysail/database';

/** What a service tells the run. */
export type Report = 'ready' | { heap: number; handles: number };

export const { NATS_URL = '', REDIS_URL = '', SHOP_URL = '', INSTANCE = '' } = process.env;
export const PORT = Number(process.env.PORT);

/** How long records are kept. A soak shortens it, so that it sees them pruned. */
export const RETENTION = Number(process.env.RETENTION);

/** Leases and timeouts are short, so that a fault of a second or two outlasts them. */
export const LEASE = 1000;

/** Waits out a server that is down at start-up, which costs less than being started again. */
export async function persistently<Result>(start: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await start();
    } catch (error) {
      console.warn(`Not started yet: ${String(error)}`);
      await pause(200);
    }
  }
}

export function openOwnDatabase(): Promise<Database> {
  return persistently(() => openDatabase(process.env.DATABASE_URL, { connectTimeout: '2s' }));
}

export async function listen(handle: RequestListener): Promise<void> {
  await once(createServer(handle).listen(PORT, '127.0.0.1'), 'listening');
}

/** Says that the service is up, and from then on answers each message with its size. */
export function announce(): void {
  const send = (report: Report): void => void process.send?.(report);
  process.on('message', () => {
    globalThis.gc?.();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    send({ heap: heapUsed + arrayBuffers, handles: process.getActiveResourcesInfo().length });
  });
  send('ready');
}
