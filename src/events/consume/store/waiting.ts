import { installedVersion } from '../../../database/migrations.js';
import { count } from '../../../database/sql.js';
import type { Database, Queryable } from '../../../database/types.js';
import { outboxSchema } from '../../publish/schema.js';
import type { Lag } from '../types.js';

// A relay that has only just been started does not hold its lease yet, and nobody holds it while
// it passes from one to another. With no relay at all, waiting could only hang.
const selectUnsent = `
  select exists (
    select from trysail.outbox
    where stream = $1 and refusal is null and (
      queued_at > now() - interval '2 seconds'
      or exists (select from trysail.outbox_relay where expires_at > now() - interval '15 seconds')
    )
  ) as found`;

const selectRunnable = `
  select exists (select from trysail.key_nudges where group_id = $1) or exists (
    select from trysail.cursors
    where group_id = $1 and due_at is not null and state <> 'gap'
      and (state <> 'retrying' or blocked_at is null or due_at <= now())
  ) as found`;

/** SQL for how many events and keys wait in the database, for the group whose id is `groupId`. */
export const waitingCounts = (groupId: string): string => `
  (select count(*) from trysail.parked_events where group_id = ${groupId})::float8 as parked,
  (
    select count(*) from trysail.cursors where group_id = ${groupId} and blocked_at is not null
  )::float8 as "blockedKeys"`;

const selectParked = `
  select count(*)::float8 from (select from trysail.parked_events where group_id = $1 limit $2) counted`;

/** Whether an outbox in this database has events of the stream that a relay is about to send. */
export async function hasUnsent(db: Database, stream: string): Promise<boolean> {
  return (await installedVersion(db, outboxSchema)) > 0 && ask(db, selectUnsent, stream);
}

/** Whether an event that waits in the database can still run. */
export function hasRunnable(db: Queryable, groupId: number): Promise<boolean> {
  return ask(db, selectRunnable, groupId);
}

/** How many events are parked, up to `most`. */
export function countParked(db: Queryable, groupId: number, most: number): Promise<number> {
  return count(db, selectParked, [groupId, most]);
}

type Waiting = Pick<Lag, 'parked' | 'blockedKeys'>;

export async function countWaiting(db: Queryable, groupId: number): Promise<Waiting> {
  return (await db.query<Waiting>(`select ${waitingCounts('$1')}`, [groupId])).rows[0] as Waiting;
}

async function ask(db: Queryable, sql: string, value: unknown): Promise<boolean> {
  return (await db.query<{ found: boolean }>(sql, [value])).rows[0]?.found === true;
}
