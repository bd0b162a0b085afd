import { oneOf, optional } from '../../core/options.js';
import type { Page, PageOptions } from '../../database/paging.js';
import { ABOVE_ALL_IDS, limitRule, pageOf, rowIdRule } from '../../database/paging.js';
import { count, READ_COMMITTED, withoutNulls } from '../../database/sql.js';
import type { Database, Transaction } from '../../database/types.js';
import { CONSUMER_CHANNEL } from '../consume/group.js';
import { enqueue, RETRY_KEY } from '../consume/plain.js';
import { parseEnvelope } from '../envelope/parse.js';
import { actionRules, ROWS_PER_STEP, readTarget, requireOneOrAll, searchRule } from './common.js';
import type {
  ActionResult,
  DeadLetter,
  DeadLetterFilter,
  DeadLetterSelection,
  GroupName,
} from './types.js';

const filterRules = {
  key: optional(searchRule),
  cause: optional(oneOf('skipped', 'operator', 'malformed', 'missing', 'superseded')),
};

const FILTERED = `
  from trysail.dead_letters
  where group_id = $1 and ($2::text is null or key = $2) and ($3::text is null or cause = $3)`;

const selectPage = `
  select id::text, cause, reason, key, sequence::float8, body, created_at as "createdAt"
  ${FILTERED} and id < $4::bigint
  order by dead_letters.id desc limit $5`;

const CHOSEN = `
  ${FILTERED} and ($4::bigint is null or id = $4) and id <= $5::bigint
    and not ($6::boolean and cause in ('malformed', 'missing'))`;

const takeStep = `
  with taken as (
    delete from trysail.dead_letters
    where ctid = any (array(
      select ctid ${CHOSEN} and id > $7::bigint order by id limit ${ROWS_PER_STEP} for update
    ))
    returning id, key, case when $6 then body end as text
  )
  select id::text, key, text from taken order by taken.id`;

const selectNewest = 'select max(id)::text as id from trysail.dead_letters where group_id = $1';

type Taken = { id: string; key: string; text: string };
type Reuse = (tx: Transaction, groupId: number, letters: Taken[]) => Promise<void>;

/** A group's dead letters, newest first. */
export async function listDeadLetters(
  db: Database,
  options: GroupName & DeadLetterFilter & PageOptions,
): Promise<Page<DeadLetter>> {
  const rules = { ...filterRules, after: rowIdRule, limit: limitRule };
  const chosen = await readTarget('listDeadLetters', db, options, rules);
  const { groupId, key, cause, after = ABOVE_ALL_IDS, limit } = chosen;
  const { rows } = await db.query<DeadLetter>(selectPage, [groupId, key, cause, after, limit + 1]);
  const letters = rows.map(withoutNulls).map((letter) => {
    const envelope = parseEnvelope(letter.body ?? '');
    return { ...letter, type: 'type' in envelope ? envelope.type : undefined };
  });
  return pageOf(letters, limit, ({ id }) => id);
}

/**
 * Gives dead letters to their handlers again, once each. They run out of their keys' order, as later
 * events have passed. Malformed messages and missing events cannot run, and are not matched.
 */
export function retryDeadLetters(
  db: Database,
  options: DeadLetterSelection,
): Promise<ActionResult> {
  return take('retryDeadLetters', db, options, (tx, groupId, letters) => {
    tx.notify(CONSUMER_CHANNEL);
    const events = letters.map(({ key, text }) => ({
      key: key.startsWith(RETRY_KEY) ? key : RETRY_KEY + key,
      text,
    }));
    return enqueue(tx, groupId, events);
  });
}

/** Deletes dead letters before their retention does. */
export function deleteDeadLetters(
  db: Database,
  options: DeadLetterSelection,
): Promise<ActionResult> {
  return take('deleteDeadLetters', db, options);
}

async function take(
  owner: string,
  db: Database,
  options: unknown,
  reuse?: Reuse,
): Promise<ActionResult> {
  const rules = { ...filterRules, ...actionRules, id: rowIdRule };
  const { groupId, key, cause, id, all, dryRun, onProgress } = await readTarget(
    owner,
    db,
    options,
    rules,
  );
  requireOneOrAll(owner, 'id', id, all);
  // A retried event that is skipped again makes a newer letter, which this call must not chase.
  const newest = (await db.query<{ id: string | null }>(selectNewest, [groupId])).rows[0]?.id;
  const values = [groupId, key, cause, id, newest ?? '0', reuse !== undefined];
  if (dryRun)
    return { matched: await count(db, `select count(*)::float8 ${CHOSEN}`, values), changed: 0 };
  let changed = 0;
  for (let after: string | undefined = '0'; after !== undefined; ) {
    after = await db.transaction(async (tx): Promise<string | undefined> => {
      const { rows } = await tx.query<Taken>(takeStep, [...values, after]);
      await reuse?.(tx, groupId, rows);
      changed += rows.length;
      return rows[ROWS_PER_STEP - 1]?.id;
    }, READ_COMMITTED);
    await onProgress?.(changed);
  }
  return { matched: changed, changed };
}
