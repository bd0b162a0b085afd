import type { Clock } from '../core/clock.js';
import type { Connection } from './connection.js';

const LONGEST_LIFE = 1000;
/** The server plans a statement afresh for its first five runs, so a quiet connection is left alone. */
const FEWEST_USES = 5;

const ages = new WeakMap<Connection, { since: number; uses: number }>();

/**
 * The server keeps a prepared statement's plan until its table is next analysed. One made for a
 * small table scans all of it, however it has grown since, so a busy connection drops its plans
 * every second. The request travels with the next statement, and costs no round trip.
 */
export function expirePlans(connection: Connection, clock: Clock): void {
  // Behind a pooler it would reach some other server process than the next statement does.
  if (!connection.prepares || connection.backend === undefined) return;
  const now = clock.now();
  const age = ages.get(connection);
  if (age && (++age.uses < FEWEST_USES || now - age.since < LONGEST_LIFE)) return;
  ages.set(connection, { since: now, uses: 0 });
  // If the connection is broken, the next statement reports it.
  if (age) connection.send({ text: 'discard plans' }).catch(() => {});
}
