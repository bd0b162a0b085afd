import { own } from '../../database/parsers.js';
import { milliseconds } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';

const READ_TIME = own(`select ${milliseconds('clock_timestamp()')} as time`);

/** The database's time, in milliseconds since 1970. */
export async function readTime(db: Queryable): Promise<number> {
  const [{ time }] = (await db.query(READ_TIME)).rows as [{ time: number }];
  return time;
}
