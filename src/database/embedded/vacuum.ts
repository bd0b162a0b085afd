import { type Loop, startLoop } from '../../background/loop.js';
import { type Environment } from '../../core/environment.js';
import { own } from '../parsers.js';
import type { Queryable } from '../types.js';

const INTERVAL = 60_000;

// The thresholds are autovacuum's own defaults.
const NEGLECTED_TABLES = own(`
  select s.relid::regclass::text as name
  from pg_stat_all_tables s
  join pg_class c on c.oid = s.relid
  where c.relkind in ('r', 'm')
    and (s.n_dead_tup > 50 + 0.2 * s.n_live_tup
      or (s.n_mod_since_analyze > 50 + 0.1 * s.n_live_tup and c.relname <> 'pg_statistic')
      or age(c.relfrozenxid) > 200000000)`);

/** The engine has no autovacuum, without which tables that are used as queues grow and slow for ever. */
export function startVacuum(db: Queryable, environment: Environment): Loop {
  let starting = true;
  async function run(signal: AbortSignal): Promise<void> {
    // The first pass comes at once, when a short-lived program has better things to do.
    if (starting) {
      starting = false;
      return;
    }
    await db.query('select pg_stat_force_next_flush()');
    for (const { name } of (await db.query<{ name: string }>(NEGLECTED_TABLES)).rows) {
      if (!signal.aborted) await db.query(`vacuum (analyze) ${name}`);
    }
  }
  return startLoop({ name: 'vacuum', run, interval: INTERVAL, keepAlive: false, ...environment });
}
