import { systemClock } from '../../core/clock.js';
import { own } from '../../database/parsers.js';
import { milliseconds } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';

const selectNow = own(`select ${milliseconds('clock_timestamp()')} as now`);

/** The database's time, in milliseconds since 1970. */
export async function readTime(db: Queryable): Promise<number> {
  return (await db.query<{ now: number }>(selectNow)).rows[0]?.now ?? 0;
}

/** Tells the database's time without asking. Events are dated by a database, and this process's clock may step. */
export class DatabaseClock {
  private offset = 0;

  constructor(time: number) {
    this.set(time);
  }

  set(time: number): void {
    this.offset = time - systemClock.now();
  }

  now(): number {
    return systemClock.now() + this.offset;
  }
}
