import { oneOf, optional } from '../../core/options.js';
import type { Page, PageOptions } from '../../database/paging.js';
import { limitRule, pageOf } from '../../database/paging.js';
import { withoutNulls } from '../../database/sql.js';
import type { Database } from '../../database/types.js';
import { type OrderedEnvelope } from '../envelope/format.js';
import { parseEnvelope } from '../envelope/parse.js';
import { readTarget, searchRule } from './common.js';
import type { BlockedKey, BlockedKeyFilter, GroupName, KeyReport } from './types.js';

/** SQL for why a cursor's key waits, as a `BlockReason`. */
export const REASON = `case when state in ('gap', 'conflict') then state else 'failing' end`;

/** SQL for a `BlockedKeyFilter` in `$2` and `$3`. */
export const FILTER = `
  ($2::text is null or ${REASON} = $2) and ($3::text is null or strpos(error, $3) > 0)`;

/** The rules for a `BlockedKeyFilter`. */
export const filterRules = {
  reason: optional(oneOf('failing', 'gap', 'conflict')),
  errorContains: optional(searchRule),
};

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

/** The keys that need a person, in byte order. */
export async function listBlockedKeys(
  db: Database,
  options: GroupName & BlockedKeyFilter & PageOptions,
): Promise<Page<BlockedKey>> {
  const rules = { ...filterRules, after: optional(searchRule), limit: limitRule };
  const chosen = await readTarget('listBlockedKeys', db, options, rules);
  const { groupId, reason, errorContains, after = '', limit } = chosen;
  const values = [groupId, reason, errorContains, after, limit + 1];
  const { rows } = await db.query<BlockedKey>(selectPage, values);
  return pageOf(rows.map(withoutNulls), limit, ({ key }) => key);
}

/** Where a key stands, with up to `limit` of its parked events; `undefined` if the group has not met it. */
export async function inspectKey(
  db: Database,
  options: GroupName & { key: string; limit?: number | undefined },
): Promise<KeyReport | undefined> {
  const rules = { key: searchRule, limit: limitRule };
  const { groupId, key, limit } = await readTarget('inspectKey', db, options, rules);
  type EventRow = { sequence: number; body: string; parkedAt: Date };
  const [cursor, blocked, parked] = await db.transaction(
    (tx) =>
      Promise.all([
        tx.query<KeyReport>(selectKey, [groupId, key]),
        tx.query<BlockedKey>(selectBlocked('key = $2'), [groupId, key]),
        tx.query<EventRow>(selectEvents, [groupId, key, limit]),
      ]),
    { isolation: 'repeatable read', readOnly: true },
  );
  const events = parked.rows.map(({ sequence, body, parkedAt }) => {
    const { id, type, data } = parseEnvelope(body) as OrderedEnvelope;
    return { sequence, id, type, data, parkedAt };
  });
  const [found] = cursor.rows.map(withoutNulls);
  return found && { ...found, blocked: blocked.rows.map(withoutNulls)[0], events };
}
