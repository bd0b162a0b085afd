import type { Clock } from '../core/clock.js';
import type { Connection } from './connection.js';

const LONGEST_LIFE = 1000;
/** The server plans a statement afresh for its first five runs, so a quiet connection is left alone. */
const FEWEST_USES = 5;

const ages = new WeakMap<Connection, { since: number; uses: number }>();

/**
 * The server keeps the plan of a prepared statement, or of one in a function, until its table is next
 * analysed. One made for a small table scans all of it, however it has grown since, so a busy
 * connection drops its plans every second. The request travels with the next statement, and costs no
 * round trip. A pooler picks a server process for it as for any other, and its answer must be awaited.
 */
export function expirePlans(connection: Connection, clock: Clock): Promise<unknown> | undefined {
  const now = clock.now();
  const age = ages.get(connection);
  if (age && (++age.uses < FEWEST_USES || now - age.since < LONGEST_LIFE)) return undefined;
  ages.set(connection, { since: now, uses: 0 });
  if (!age) return undefined;
  const discarded = connection.send({ text: 'discard plans' });
  if (connection.pooled) return discarded;
  // If the connection is broken, the next statement reports it.
  discarded.catch(() => {});
  return undefined;
}
