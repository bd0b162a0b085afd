import { systemClock } from '../../core/clock.js';
import { interval, milliseconds } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Context } from './context.js';

/** A row is dated before its transaction commits, so each look goes back this much further. */
const OVERLAP = 5000;
/** A row whose commit took even longer is found by a look from the very start, made this often. */
const REWIND_EVERY = 60_000;

const FLOOR = 'to_timestamp($3::float8 / 1000)';
const CURSORS = `trysail.cursors where group_id = $1::integer and due_at between ${FLOOR} and now()`;
const NUDGES = `trysail.key_nudges where group_id = $1 and created_at >= ${FLOOR}`;

// The lock is gone as soon as it is taken. It only leaves out the keys that someone is working on.
const findDue = statement(`
  select array(
      select key from ${CURSORS} order by due_at limit $2::integer for key share skip locked
    ) || array(
      select key from (select key from ${NUDGES} order by created_at limit 10 * $2) oldest
      group by key limit $2
    ) as keys,
    (
      select ${milliseconds('min(due_at) - now()')} from trysail.cursors
      where group_id = $1 and due_at > now() and due_at < now() + ${interval('$4')}
    ) as next,
    ${milliseconds(`least(
      (select min(due_at) from ${CURSORS}), (select min(created_at) from ${NUDGES}),
      now() - ${interval(String(OVERLAP))}
    )`)} as floor`);

interface Due {
  keys: string[];
  /** Milliseconds until another key is due, if that is before the next poll. */
  next: number | null;
  floor: number;
}

/**
 * Finds the keys that need a look. It starts from the oldest that it last saw: while any long
 * transaction is open, the server keeps every row before that, and would read them all each time.
 */
export class DueKeys {
  private floor = 0;
  private rewindAt = -Infinity;

  constructor(private readonly context: Context) {}

  async find(limit: number): Promise<Due> {
    const { db, groupId, pollInterval } = this.context;
    if (systemClock.now() >= this.rewindAt) {
      this.floor = 0;
      this.rewindAt = systemClock.now() + REWIND_EVERY;
    }
    const values = [groupId, limit, this.floor, pollInterval];
    const [due] = (await db.query<Due>(findDue, values)).rows as [Due];
    this.floor = Math.floor(due.floor) - 1;
    return due;
  }

  /** Has the next look begin at the very start. */
  rewind(): void {
    this.rewindAt = -Infinity;
  }
}
