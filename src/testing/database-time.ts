import type { Queryable } from '../database/types.js';

// Renamed in the catalog itself, since a `search_path` would not outlast a reset of the session.
const standIn = (name: string): string => `
  alter function pg_catalog.${name}() rename to real_${name};
  create function pg_catalog.${name}() returns timestamptz
  language plpgsql stable as 'begin return (select at from trysail_test.clock); end';`;

const FREEZE = `
  create schema trysail_test;
  create table trysail_test.clock as select now() as at;
  ${standIn('now')}
  ${standIn('clock_timestamp')}`;

/** Stops a new, throwaway database's clock. Tables made earlier would keep the real time in their defaults. */
export async function freezeTime(db: Queryable): Promise<void> {
  await db.query(FREEZE);
}

/** Sets a frozen clock, in milliseconds since 1970. */
export async function setTime(db: Queryable, time: number): Promise<void> {
  await db.query('update trysail_test.clock set at = $1', [new Date(time).toISOString()]);
}
