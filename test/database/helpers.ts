import pg from 'pg';
import { onTestFinished, vi } from 'vitest';
import type { Queryable } from '../../src/database/index.js';

export const quietLogger = () => ({ info: vi.fn(), warn: vi.fn(), error: vi.fn() });

/** A promise that a test opens by hand. */
export function latch<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => (open = resolve));
  return { open, opened };
}

export const failureOf = (work: Promise<unknown>): Promise<any> =>
  work.then(
    () => Promise.reject(new Error('It was expected to fail.')),
    (error) => error,
  );

/** Replaces `pg`'s parser for every built-in type but `text`, in the whole process, until the test ends. */
export function replaceParsers(parse: (text: string) => unknown): void {
  for (let type = 0; type < 4100; type++) {
    if (type === pg.types.builtins.TEXT) continue;
    const original = pg.types.getTypeParser(type);
    pg.types.setTypeParser(type, parse);
    onTestFinished(() => pg.types.setTypeParser(type, original));
  }
}

export const CREATE_NOTES = 'drop table if exists note; create table note (id int primary key)';
export const ADD_NOTE = 'insert into note values ($1)';

export async function notes(db: Queryable): Promise<number[]> {
  const { rows } = await db.query<{ id: number }>('select id from note order by id');
  return rows.map((row) => row.id);
}

/** How many other sessions of this database meet a condition on `pg_stat_activity`. */
export async function sessions(db: Queryable, condition: string): Promise<number> {
  const { rowCount } = await db.query(
    `select from pg_stat_activity
     where datname = current_database() and pid <> pg_backend_pid() and ${condition}`,
  );
  return rowCount;
}
