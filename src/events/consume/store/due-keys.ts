import { ScanFloor } from '../../../background/scan-floor.js';
import type { Clock } from '../../../core/clock.js';
import { interval, milliseconds, timestamp } from '../../../database/sql.js';
import { statement } from '../../../database/statement.js';
import type { Queryable } from '../../../database/types.js';

/** A row is dated before it commits, so each look goes back this much further. A rescan finds any slower one. */
const OVERLAP = 5000;
const KEYS_PER_RETRY = 1000;

const FLOOR = timestamp('$3');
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

// An event that has killed a process keeps its time: tried at each start, it would kill every new one.
const retryStep = `
  with blocked as (
    select ctid, key from trysail.cursors
    where group_id = $1 and blocked_at is not null and key > $2 and state = 'retrying' and crashes = 0
    order by key limit ${KEYS_PER_RETRY} for update skip locked
  ), retried as (
    update trysail.cursors set due_at = least(due_at, now())
    where ctid = any (array(select ctid from blocked))
  )
  select key from blocked order by key offset ${KEYS_PER_RETRY - 1}`;

interface Due {
  keys: string[];
  /** Milliseconds until another key is due, if that is before the next poll. */
  next: number | null;
  floor: number;
}

/** Finds the keys that need a look, starting from the oldest that it last saw. */
export class DueKeys {
  private readonly floor: ScanFloor<Due>;

  constructor(
    private readonly db: Queryable,
    private readonly groupId: number,
    clock: Clock,
  ) {
    this.floor = new ScanFloor<Due>({ keys: [], next: null, floor: 0 }, clock);
  }

  find(limit: number, pollInterval: number): Promise<Due> {
    return this.floor.advance(async (before, rescan) => {
      const values = [this.groupId, limit, rescan ? 0 : Math.floor(before.floor) - 1, pollInterval];
      return (await this.db.query<Due>(findDue, values)).rows[0] as Due;
    });
  }

  /** Has the next look begin at the very start. */
  rewind(): void {
    this.floor.reset();
  }
}

/** Makes some of the keys that are blocked by failures due now. Returns the key to go on after, if more may be. */
export async function retryBlocked(
  db: Queryable,
  groupId: number,
  after: string,
): Promise<string | undefined> {
  return (await db.query<{ key: string }>(retryStep, [groupId, after])).rows[0]?.key;
}
