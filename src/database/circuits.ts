import { inBackground } from '../background/task.js';
import { type CircuitChange, circuitListeners } from '../core/circuit-changes.js';
import type { Timer } from '../core/clock.js';
import type { Environment } from '../core/environment.js';
import { redact } from '../core/loggable.js';
import { isWorthLogging } from '../core/logger.js';
import { messageOf } from '../core/thrown.js';
import { defineSchema } from './migrations.js';
import { own } from './parsers.js';
import { columns, count, interval, milliseconds, storable, withoutNulls } from './sql.js';
import type { Database, Queryable, Schema } from './types.js';

/** Where processes list their open breakers, which are otherwise in memory and hidden from `trysail status`. */
export const circuitsSchema: Schema = defineSchema('circuits', [
  `
  create table trysail.open_circuits (
    process    uuid not null,
    id         bigint not null,
    name       text not null,
    error      text,
    opened_at  timestamptz not null default now(),
    expires_at timestamptz not null,
    primary key (process, id)
  );
  `,
]);

/** The open breakers of one name. */
export interface OpenCircuit {
  name: string;
  /** How many processes have it open. */
  processes: number;
  /** Milliseconds since the first of them opened. */
  age: number;
  /** The message of the latest failure. */
  error: string | undefined;
}

/** Changes are gathered for this long, so that a flapping breaker costs one statement a second. */
const GATHER = 1000;
/** Each failed probe renews a row. One that has had none this long after its `openFor` is of a dead or idle process. */
const LAPSE = 60_000;
const MOST_CHANGES = 100;
const LONGEST_TEXT = 300;

const HAS_TABLES = own(`
  select count(*)::float8 from pg_catalog.pg_tables where schemaname = 'trysail' and tablename = 'migration'`);

const WRITE = `
  insert into trysail.open_circuits as old (process, id, name, error, expires_at)
  select $1, id, name, error, now() + ${interval('lasts')}
  from unnest($2::bigint[], $3::text[], $4::text[], $5::float8[]) as change (id, name, error, lasts)
  on conflict (process, id) do update set error = excluded.error, expires_at = excluded.expires_at,
    opened_at = case when old.expires_at > now() then old.opened_at else now() end`;

const PRUNE = 'delete from trysail.open_circuits where expires_at <= now()';

const LIST = `
  select name, count(distinct process)::float8 as processes,
    ${milliseconds('now() - min(opened_at)')} as age,
    (array_agg(error order by expires_at desc))[1] as error
  from trysail.open_circuits where expires_at > now()
  group by name order by min(opened_at) limit ${MOST_CHANGES}`;

export async function listOpenCircuits(db: Queryable): Promise<OpenCircuit[]> {
  return (await db.query<OpenCircuit>(LIST)).rows.map(withoutNulls);
}

/** Keeps this process's open breakers on record in a database that Trysail uses, until the result is called. */
export function reportCircuits(db: Database, { clock, logger }: Environment): () => void {
  const process = crypto.randomUUID();
  const changes = new Map<number, CircuitChange>();
  let timer: Timer | undefined;
  let failures = 0;
  let stopped = false;

  async function write(): Promise<void> {
    const rows = Array.from(changes.values(), toRow);
    changes.clear();
    try {
      // A database that is only queried, or only takes part in two-phase commits, gets no table.
      if ((await count(db, HAS_TABLES)) === 0) return;
      await db.ensure(circuitsSchema);
      await db.query(WRITE, [process, ...columns(rows, 'id', 'name', 'error', 'lasts')]);
      await db.query(PRUNE);
      failures = 0;
    } catch (err) {
      if (stopped || !isWorthLogging(++failures)) return;
      logger.warn({ err }, 'An open circuit breaker could not be recorded for trysail status.');
    }
  }

  function schedule(): void {
    if (timer || stopped || changes.size === 0) return;
    timer = clock.setTimer(() => {
      void write().then(() => {
        timer = undefined;
        schedule();
      });
    }, GATHER);
    timer.unref();
  }

  const stopListening = circuitListeners.add((change) => {
    if (changes.size < MOST_CHANGES || changes.has(change.id)) changes.set(change.id, change);
    inBackground(schedule);
  });
  return () => {
    stopped = true;
    stopListening();
    timer?.cancel();
  };
}

function toRow({ id, name, opened }: CircuitChange) {
  const short = (text: string): string => storable(redact(text.slice(0, LONGEST_TEXT)));
  return {
    id,
    name: short(name),
    error: opened?.error === undefined ? null : short(messageOf(opened.error)),
    lasts: opened ? opened.openFor + LAPSE : 0,
  };
}
