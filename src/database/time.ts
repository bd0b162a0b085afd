import type { Clock } from '../core/clock.js';
import { own } from './parsers.js';
import { milliseconds } from './sql.js';
import type { Queryable } from './types.js';

const READ_TIME = own(`select ${milliseconds('clock_timestamp()')} as time`);

/** The database's time, in milliseconds since 1970. */
export async function readTime(db: Queryable): Promise<number> {
  const [{ time }] = (await db.query(READ_TIME)).rows as [{ time: number }];
  return time;
}

/** A clock whose date moves only as time passes, whatever is done to the process's own. */
export interface DatabaseClock extends Clock {
  /** Takes in a reading of the database's time, made at some moment since `now()` was `askedAt`. */
  correct(date: number, askedAt: number): void;
  /** Reads the database's time, and takes it in. */
  sync(db: Queryable): Promise<void>;
}

/** Makes a clock that tells the database's time without asking. Until corrected, it has the date of `clock`. */
export function databaseClock(clock: Clock): DatabaseClock {
  let origin = clock.wallTime() - clock.now();
  function correct(date: number, askedAt: number): void {
    // A slow reply is vague, so the date moves no further than the reading proves that it must.
    origin = Math.min(Math.max(origin, date - clock.now()), date - askedAt);
  }
  return {
    now: () => clock.now(),
    wallTime: () => Math.floor(origin + clock.now()),
    setTimer: (callback, delay) => clock.setTimer(callback, delay),
    correct,
    async sync(db) {
      const askedAt = clock.now();
      correct(await readTime(db), askedAt);
    },
  };
}
