import { columns, count, milliseconds, withoutNulls } from '../../../database/sql.js';
import type { Database, Queryable } from '../../../database/types.js';
import type { BlockedKey, BlockedKeyFilter, KeyReport } from '../../operate/types.js';
import { CURSOR_COLUMNS, type LockedCursor } from './cursors.js';
import type { ParkedLink } from './parked.js';

/** SQL for why a cursor's key waits, as a `BlockReason`. */
const REASON = `case when state in ('gap', 'conflict') then state else 'failing' end`;

/** SQL for a `BlockedKeyFilter` in `$2` and `$3`. */
const FILTER = `
  ($2::text is null or ${REASON} = $2) and ($3::text is null or strpos(error, $3) > 0)`;

const selectBlocked = (which: string): string => `
  select key, ${REASON} as reason, (sequence + 1)::float8 as sequence,
    greatest(head, sequence)::float8 as head, blocked_at as since, attempts, error,
    due_at as "retryAt"
  from trysail.cursors
  where group_id = $1 and blocked_at is not null and ${which}`;

const selectPage = selectBlocked(`${FILTER} and key > $4 order by key limit $5`);

const selectKey = `
  select key, sequence::float8, event_id as "eventId", greatest(head, sequence)::float8 as head,
    coalesce(state, 'clear') as state, attempts, error,
    (select count(*) from trysail.parked_events where group_id = $1 and key = $2)::float8 as parked,
    (
      select count(*) from trysail.dead_letters where group_id = $1 and key = $2
    )::float8 as "deadLetters"
  from trysail.cursors
  where group_id = $1 and key = $2`;

const selectEvents = `
  select sequence::float8, body, parked_at as "parkedAt" from trysail.parked_events
  where group_id = $1 and key = $2
  order by parked_events.sequence, event_id limit $3`;

// A key that is named need not have waited long enough to count as blocked.
const CHOSEN = `
  from trysail.cursors
  where group_id = $1 and ${FILTER} and ${REASON} = any ($4::text[])
    and ($5::text is null or key = $5) and ($6::bigint is null or sequence + 1 = $6)
    and (blocked_at is not null or ($5 is not null and state in ('retrying', 'gap')))`;

// Consumers never wait for a cursor, and operators take them in order, so this cannot deadlock.
const lockStep = `
  select ${CURSOR_COLUMNS}, ${milliseconds('now()')} as now
  ${CHOSEN} and key > $7
  order by key limit $8
  for update`;

// A conflict needs all of a key's parked events, and anything else only the first in line.
const selectParked = `
  select parked.*
  from unnest($2::text[], $3::bigint[], $4::text[]) as wanted (key, sequence, state),
  lateral (
    select key, sequence::float8, event_id as id, previous_id as "previousId", time_ms as time
    from trysail.parked_events
    where group_id = $1 and key = wanted.key
      and sequence > case when wanted.state = 'conflict' then 0 else wanted.sequence end
    order by parked_events.sequence, time_ms
    limit case when wanted.state <> 'conflict' then 1 end
  ) parked
  order by parked.key, parked.sequence, parked.time`;

/** The keys that an operator has chosen to act on, if they wait for one of `reasons`. */
export interface KeyChoice extends BlockedKeyFilter {
  groupId: number;
  reasons: string[];
  key: string | undefined;
  sequence: number | undefined;
}

type EventRow = { sequence: number; body: string; parkedAt: Date };

export async function readBlocked(
  db: Queryable,
  { groupId, reason, errorContains }: BlockedKeyFilter & { groupId: number },
  after: string,
  limit: number,
): Promise<BlockedKey[]> {
  const values = [groupId, reason, errorContains, after, limit];
  return (await db.query<BlockedKey>(selectPage, values)).rows.map(withoutNulls);
}

/** A key's cursor and the first of its parked events, as they were at one moment. */
export async function readKey(
  db: Database,
  groupId: number,
  key: string,
  limit: number,
): Promise<(Omit<KeyReport, 'events'> & { events: EventRow[] }) | undefined> {
  const [cursor, blocked, parked] = await db.transaction(
    (tx) =>
      Promise.all([
        tx.query<KeyReport>(selectKey, [groupId, key]),
        tx.query<BlockedKey>(selectBlocked('key = $2'), [groupId, key]),
        tx.query<EventRow>(selectEvents, [groupId, key, limit]),
      ]),
    { isolation: 'repeatable read', readOnly: true },
  );
  const [found] = cursor.rows.map(withoutNulls);
  return found && { ...found, blocked: blocked.rows.map(withoutNulls)[0], events: parked.rows };
}

export function countChosen(db: Queryable, choice: KeyChoice): Promise<number> {
  return count(db, `select count(*)::float8 ${CHOSEN}`, valuesOf(choice));
}

/** Locks the next of the chosen cursors, in key order. */
export async function lockChosen(
  tx: Queryable,
  choice: KeyChoice,
  after: string,
  limit: number,
): Promise<LockedCursor[]> {
  return (await tx.query<LockedCursor>(lockStep, [...valuesOf(choice), after, limit])).rows;
}

/** The parked events that a remedy for these keys needs, in order. */
export async function readAwaited(
  tx: Queryable,
  groupId: number,
  cursors: readonly LockedCursor[],
): Promise<ParkedLink[]> {
  const values = [groupId, ...columns(cursors, 'key', 'sequence', 'state')];
  return (await tx.query<ParkedLink>(selectParked, values)).rows;
}

function valuesOf({
  groupId,
  reason,
  errorContains,
  reasons,
  key,
  sequence,
}: KeyChoice): unknown[] {
  return [groupId, reason, errorContains, reasons, key, sequence];
}
