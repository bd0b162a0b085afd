import { Server as NetServer } from 'node:net';
import { setImmediate as nextIteration } from 'node:timers/promises';
import type { Clock } from '../../core/clock.js';
import { sleep } from '../../core/scope.js';
import type { AnyServer, Traffic } from './traffic.js';

/** A connection that is silent for this long has no request on its way. */
const IDLE_GRACE = 500;
const CHECK_EVERY = 20;
/** Node's default length for the kernel's queue of connections. */
const BACKLOG = 511;

/**
 * Stops listening, and waits for requests in hand until `timeout` has passed or `hurried` says so.
 * Resolves with how many were cut off.
 */
export async function drain(
  server: AnyServer,
  traffic: Traffic,
  { clock, timeout, hurried }: { clock: Clock; timeout: number; hurried: () => boolean },
): Promise<number> {
  const endAt = clock.now() + timeout;
  const inTime = (): boolean => clock.now() < endAt && !hurried();

  // Closing resets connections that the kernel has taken for us, and Node accepts one in each iteration of its loop.
  for (
    let waited = 0, seen = -1;
    waited < BACKLOG && seen !== traffic.accepted && inTime();
    waited++
  ) {
    seen = traffic.accepted;
    await nextIteration();
    if (waited === 0) await nextIteration();
  }

  let closed = false;
  // The HTTP server's own `close` would drop idle connections at once: see `closeIdle`.
  NetServer.prototype.close.call(server, () => (closed = true));
  await nextIteration();
  for (let sweptAt = -Infinity; (!closed || traffic.orphaned > 0) && inTime(); ) {
    if (clock.now() - sweptAt >= IDLE_GRACE) {
      // Connections from before we began to watch are known only to Node.
      if (sweptAt > -Infinity && traffic.connections === 0) server.closeIdleConnections?.();
      traffic.closeIdle();
      sweptAt = clock.now();
    }
    await sleep(clock, CHECK_EVERY);
    // After a stall, timers run before what arrived during it has been read.
    await nextIteration();
  }

  const dropped = traffic.awaited;
  traffic.closeAll();
  server.closeAllConnections?.();
  return dropped;
}
