import { type Loop, startLoop } from '../background/loop.js';
import type { Clock } from '../core/clock.js';
import type { Logger } from '../core/logger.js';
import type { Connection } from './connection.js';
import { sqlStateOf } from './errors.js';
import { own } from './parsers.js';

export interface WatchdogOptions {
  /** The connections in use. */
  watched: ReadonlySet<Connection>;
  /** Runs `work` on a new connection, and rejects if that takes too long. */
  probe<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result>;
  interval: number;
  clock: Clock;
  logger: Logger;
}

/** A process that is idle, or waits on its socket, while we wait on it, has lost its way to us. */
const WORKING_BACKENDS = own(`
  select pid from pg_stat_activity
  where pid = any($1::int[]) and wait_event_type is distinct from 'Client'`);

/**
 * Bounds waits on a server that has hung or vanished. A time limit would also cut slow queries, so
 * when a connection falls silent this asks the server, on another, whether it is still at work.
 */
export function startWatchdog(options: WatchdogOptions): Loop {
  const { watched, interval, clock, logger } = options;
  let seen = new Map<Connection, number>();
  let suspects = new Set<Connection>();

  const isSilent = (connection: Connection): boolean =>
    connection.busy && seen.get(connection) === connection.socket.bytesRead;

  async function findStranded(silent: Connection[]): Promise<Connection[]> {
    const backends = silent.flatMap((connection) => connection.backend ?? []);
    const working = await options.probe(async (probe) => {
      // Behind a pooler a query could queue behind the very ones in question.
      if (backends.length === 0) return [];
      return (await probe.send({ text: WORKING_BACKENDS, values: [backends] })).rows;
    });
    return silent.filter(
      ({ backend }) => backend !== undefined && !working.some((row) => row.pid === backend),
    );
  }

  async function check(silent: Connection[]): Promise<void> {
    try {
      // The server rightly waits on its socket while a large query is still being sent.
      const stranded = (await findStranded(silent)).filter(
        (connection) => isSilent(connection) && connection.socket.writableLength === 0,
      );
      // A reply may be on its way, so it takes two such findings in a row.
      for (const connection of stranded.filter((each) => suspects.has(each))) {
        connection.lose(new Error('the server is no longer working on the query'));
      }
      suspects = new Set(stranded);
    } catch (error) {
      // A server that says no, as to one connection too many, is alive.
      if (sqlStateOf(error) ?? sqlStateOf((error as Error).cause)) return;
      for (const connection of silent.filter(isSilent)) {
        connection.lose(new Error('the server has stopped answering'));
      }
    }
  }

  async function run(): Promise<void> {
    const silent = [...watched].filter(isSilent);
    suspects = new Set(silent.filter((connection) => suspects.has(connection)));
    if (silent.length > 0) await check(silent);
    const busy = [...watched].filter((connection) => connection.busy);
    seen = new Map(busy.map((connection) => [connection, connection.socket.bytesRead]));
  }

  return startLoop({ name: 'database watchdog', run, interval, keepAlive: false, clock, logger });
}
