import { UsageError } from '../../core/errors.js';
import { groupBy } from '../../core/group-by.js';
import { integer, optional, text, withDefault } from '../../core/options.js';
import { columns, count, milliseconds, READ_COMMITTED } from '../../database/sql.js';
import type { Database, Transaction } from '../../database/types.js';
import { CURSOR_COLUMNS, type LockedCursor, saveCursors } from '../consume/cursor-store.js';
import { addDeadLetters, type NewDeadLetter } from '../consume/dead-letter-store.js';
import { CONSUMER_CHANNEL } from '../consume/group.js';
import { type ParkedLink, unpark, withBodies } from '../consume/parked-store.js';
import { actionRules, ROWS_PER_STEP, readTarget, requireOneOrAll, searchRule } from './common.js';
import { FILTER, filterRules, REASON } from './keys.js';
import { accept, type Remedial, retry, skip } from './remedies.js';
import type { ActionResult, KeySelection } from './types.js';

const rules = {
  ...filterRules,
  ...actionRules,
  key: optional(searchRule),
  sequence: optional(integer(1)),
};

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
  order by key limit ${ROWS_PER_STEP}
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

interface Action {
  name: string;
  reasons: string[];
  remedy: Remedial;
  letter?: Pick<NewDeadLetter, 'cause' | 'reason'>;
}

/** Tries failing keys again now. Each stays blocked until its event succeeds. */
export function retryKeys(db: Database, options: KeySelection): Promise<ActionResult> {
  return act(db, options, { name: 'retryKeys', reasons: ['failing'], remedy: retry });
}

/**
 * Passes what each key waits for, and keeps it as a dead letter with `note` as the reason: a
 * failing event, a gap, or the events that conflict with those already handled.
 */
export async function skipEvents(
  db: Database,
  options: KeySelection & { note?: string | undefined },
): Promise<ActionResult> {
  const { note, ...selection } = options ?? {};
  const reason = withDefault(text, 'Skipped by an operator.')(note, 'skipEvents: note');
  return act(db, selection, {
    name: 'skipEvents',
    reasons: ['failing', 'gap', 'conflict'],
    remedy: skip,
    letter: { cause: 'operator', reason },
  });
}

/**
 * Lets keys in conflict follow the producer's new history, from where it leaves the old. The
 * effects of the old history's events stay. A key whose first new event has not arrived is unchanged.
 */
export function acceptRestoredProducer(db: Database, options: KeySelection): Promise<ActionResult> {
  return act(db, options, {
    name: 'acceptRestoredProducer',
    reasons: ['conflict'],
    remedy: accept,
    letter: {
      cause: 'superseded',
      reason: 'The producer was restored to a time before this event.',
    },
  });
}

async function act(db: Database, options: unknown, action: Action): Promise<ActionResult> {
  const chosen = await readTarget(action.name, db, options, rules);
  const { groupId, reason, errorContains, key, sequence } = chosen;
  requireOneOrAll(action.name, 'key', key, chosen.all);
  if (key === undefined && sequence !== undefined) {
    throw new UsageError(`${action.name}: sequence needs a key, as each key counts for itself.`);
  }
  const values = [groupId, reason, errorContains, action.reasons, key, sequence];
  if (chosen.dryRun) {
    return { matched: await count(db, `select count(*)::float8 ${CHOSEN}`, values), changed: 0 };
  }
  const result = { matched: 0, changed: 0 };
  for (let after: string | undefined = ''; after !== undefined; ) {
    after = await db.transaction(async (tx): Promise<string | undefined> => {
      const { rows } = await tx.query<LockedCursor>(lockStep, [...values, after]);
      result.matched += rows.length;
      result.changed += await treat(tx, groupId, rows, action);
      tx.notify(CONSUMER_CHANNEL);
      return rows[ROWS_PER_STEP - 1]?.key;
    }, READ_COMMITTED);
    await chosen.onProgress?.(result.changed);
  }
  return result;
}

async function treat(
  tx: Transaction,
  groupId: number,
  cursors: LockedCursor[],
  { remedy, letter }: Action,
): Promise<number> {
  const wanted = [groupId, ...columns(cursors, 'key', 'sequence', 'state')];
  const parked = groupBy(
    letter ? (await tx.query<ParkedLink>(selectParked, wanted)).rows : [],
    'key',
  );
  const remedies = cursors.flatMap(
    (cursor) => remedy(cursor, parked.get(cursor.key) ?? [], cursor.now) ?? [],
  );
  saveCursors(
    tx,
    groupId,
    remedies.map(({ cursor }) => cursor),
  );
  if (!letter) return remedies.length;

  const setAside = remedies.flatMap((each) => each.setAside);
  for (let from = 0; from < setAside.length; from += ROWS_PER_STEP) {
    const events = await withBodies(tx, groupId, setAside.slice(from, from + ROWS_PER_STEP));
    await addDeadLetters(
      tx,
      groupId,
      events.map((event) => ({ ...event, ...letter })),
    );
    unpark(tx, groupId, events);
  }
  const lost = remedies.flatMap(({ cursor: { key }, missing }): NewDeadLetter[] => {
    if (!missing) return [];
    const reason = `Events ${missing[0]} to ${missing[1]} never arrived. ${letter.reason}`;
    return [{ cause: 'missing', reason, key, sequence: missing[0] }];
  });
  await addDeadLetters(tx, groupId, lost);
  return remedies.length;
}
