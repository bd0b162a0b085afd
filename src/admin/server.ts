import { own } from '../database/parsers.js';
import { milliseconds, withoutNulls } from '../database/sql.js';
import type { Database } from '../database/types.js';

/** Two-phase transactions that are prepared here, and so hold locks. */
export interface Prepared {
  count: number;
  oldestAge: number;
}

/** The open transaction that keeps vacuum furthest back. Its SQL is left out, as it may hold secrets. */
export interface OldestTransaction {
  /** Its process on the server, as `pg_terminate_backend` takes it. */
  pid: number;
  user: string | undefined;
  application: string | undefined;
  /** Milliseconds. The server hides this from other roles, unless they have `pg_read_all_stats`. */
  age: number | undefined;
  /** How many transactions have written since it began. */
  behind: number;
}

const ageOf = (time: string): string => milliseconds(`clock_timestamp() - ${time}`);

// A participant has no tables of ours, so this asks the server.
const PREPARED = own(`
  select count(*)::float8 as count, coalesce(${ageOf('min(prepared)')}, 0) as "oldestAge"
  from pg_catalog.pg_prepared_xacts
  where database = current_database() and gid like 'trysail:%'`);

// One that has written holds back every database on the server. One that only reads holds back its own.
const OLDEST = own(`
  select pid, usename as user, nullif(application_name, '') as application, ${ageOf('xact_start')} as age,
    greatest(age(backend_xid), age(backend_xmin)) as behind
  from pg_catalog.pg_stat_activity
  where usename is not null and pid <> pg_backend_pid()
    and (backend_xid is not null or (backend_xmin is not null and datname = current_database()))
  order by behind desc, backend_xid is null, xact_start
  limit 1`);

export async function readPrepared(db: Database): Promise<Prepared> {
  return (await db.query<Prepared>(PREPARED)).rows[0] as Prepared;
}

export async function readOldestTransaction(db: Database): Promise<OldestTransaction | undefined> {
  return (await db.query<OldestTransaction>(OLDEST)).rows.map(withoutNulls)[0];
}

/** Whether the database takes no writes, as on a standby. */
export async function isReadOnly(db: Database): Promise<boolean> {
  return (
    (await db.query(own('show transaction_read_only'))).rows[0]?.transaction_read_only === 'on'
  );
}
