import { isMarkedBy, markingIdleTimeout } from '../../database/begin.js';
import { columns, interval } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable, Transaction } from '../../database/types.js';
import type { Context } from './context.js';
import { PRINT_DIGITS, RECENT_EVENTS, strideOf } from './cursor.js';
import type { Entry } from './lane.js';

/** Locks a key's cursor if the run in `wanted` is next in line and nothing holds the key back. */
const lockIfNext = `
  select ctid from trysail.cursors
  where group_id = $1::integer and key = wanted.key
    and sequence = wanted.start - 1
    and coalesce(next_id = wanted.start_id, event_id = wanted.previous_id, true)
    and (state is null or state in ('gap', 'ready', 'queued') or turn = wanted.turn)
  for update skip locked`;

const notPaused = 'not (select paused from trysail.consumer_groups where id = $1::integer)';

// A claim is sent with its BEGIN, which saves one round trip of four.
const inTransaction = isMarkedBy('$2');

/**
 * The cursor moves before the handlers run, in their transaction, so that one statement both takes
 * the lock and advances. A key with more waiting stays in this instance's charge for `$2`.
 */
const advanceTo = (source: string): string => `
  sequence = ${source}.sequence,
  event_id = ${source}.event_id,
  latest_ms = greatest(cursors.latest_ms, ${source}.latest_ms),
  recent = substring(${source}.recent || cursors.recent for ${(RECENT_EVENTS * PRINT_DIGITS) / 2}),
  first = coalesce(${source}.first, cursors.first),
  state = case when cursors.head > ${source}.sequence or cursors.state <> 'running' then 'queued' end,
  due_at = case when cursors.head > ${source}.sequence or cursors.state <> 'running'
    then now() + ${interval('$2')} end,
  tried_through = case when cursors.tried_through > cursors.sequence then cursors.tried_through end,
  next_id = null, blocked_at = null, attempts = 0, crashes = 0, error = null, turn = null`;

const CLAIMED = 'state is not null as more, tried_through::float8 as tried';

const claimMany = statement(
  `
  insert into trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first)
  select $1::integer, key, sequence, event_id, latest_ms, decode(recent, 'hex'), decode(first, 'hex')
  from unnest(
    $3::text[], $4::bigint[], $5::text[], $6::text[], $7::text[],
    $8::bigint[], $9::text[], $10::float8[], $11::text[], $12::text[]
  ) as wanted (key, start, start_id, previous_id, turn, sequence, event_id, latest_ms, recent, first),
  lateral (${lockIfNext}) locked
  where ${inTransaction} and ${notPaused}
  on conflict (group_id, key) do update set ${advanceTo('excluded')}
  returning key, ${CLAIMED}`,
  { harmless: true },
);

const oneRun = `
  $3::text as key, $4::bigint as start, $5::text as start_id, $6::text as previous_id, $7::text as turn`;

// The same for one key. Without arrays it costs the server about half as much.
const claimOne = statement(
  `
  update trysail.cursors set ${advanceTo('wanted')}
  from (
    select ${oneRun}, $8::bigint as sequence, $9::text as event_id, $10::float8 as latest_ms,
      decode($11::text, 'hex') as recent, decode($12::text, 'hex') as first
  ) wanted
  where cursors.ctid = (${lockIfNext})
    and ${inTransaction} and (wanted.turn is not null or ${notPaused})
  returning cursors.key, ${CLAIMED}`,
  { harmless: true },
);

const recordTurn = statement(`
  with taken as (
    update trysail.cursors set
      state = 'running', turn = wanted.turn, due_at = now() + ${interval('$2')},
      head = greatest(head, wanted.start),
      blocked_at = case when state <> 'gap' then blocked_at end
    from (select ${oneRun}) wanted
    where cursors.ctid = (${lockIfNext}) and ${notPaused}
    returning cursors.key, tried_through
  ), parked as (
    insert into trysail.parked_events (group_id, key, sequence, event_id, previous_id, time_ms, body)
    select $1, key, $4, $5, $6, $8::float8, $9::text from taken where $9 is not null
    on conflict do nothing
  )
  select coalesce(tried_through, 0)::float8 as tried from taken`);

const lockOne = statement(
  'select from trysail.cursors where group_id = $1::integer and key = $2::text for update',
  { harmless: true },
);

/** The `idleTimeout` that a claim's transaction must have. A live process times out before it. */
export function idleLimit({ handlerTimeout }: Context): number {
  return markingIdleTimeout(handlerTimeout);
}

/**
 * Locks and advances the cursor of each run that is next in line. Returns those keys, each with
 * whether more of its events may be parked.
 */
export async function claim(
  tx: Queryable,
  context: Context,
  runs: readonly Entry[][],
): Promise<Map<string, boolean>> {
  const rows = runs.map((run) => {
    const { sequence, eventId, latest, recent, first } = strideOf(run);
    return [...startOf(run[0] as Entry), sequence, eventId, latest, recent, first];
  });
  const [only = []] = rows;
  const values = rows.length === 1 ? only : columns(rows, ...only.keys());
  const claimed = await tx.query<{ key: string; more: boolean; tried: number | null }>(
    rows.length === 1 ? claimOne : claimMany,
    [context.groupId, idleLimit(context), ...values],
  );
  for (const { key, tried } of claimed.rows) {
    if (tried !== null) runs.find(([first]) => first?.key === key)?.[0]?.lane.tried(tried);
  }
  return new Map(claimed.rows.map(({ key, more }) => [key, more]));
}

/**
 * Commits a record that an event is about to run under `lane.turn`, and parks it. The record
 * outlives a crash, and keeps other instances off the key with no transaction open.
 */
export async function takeTurn(context: Context, entry: Entry): Promise<boolean> {
  const { db, groupId, handlerTimeout } = context;
  const body = entry.deliveries.length > 0 ? entry.text : null;
  const values = [groupId, handlerTimeout, ...startOf(entry), entry.time, body];
  const [taken] = (await db.query<{ tried: number }>(recordTurn, values)).rows;
  if (taken) entry.lane.tried(taken.tried);
  return taken !== undefined;
}

/** A turn is held by its record, so a lock on its cursor is only someone looking: wait, do not skip. */
export function awaitLock(tx: Transaction, { groupId }: Context, { key }: Entry): void {
  tx.queue(lockOne, [groupId, key]);
}

function startOf({ key, sequence, id, previousId, lane }: Entry): unknown[] {
  return [key, sequence, id, previousId, lane.turn];
}
