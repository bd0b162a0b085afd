import { columns, count, storable, withoutNulls } from '../../../database/sql.js';
import { statement } from '../../../database/statement.js';
import type { Queryable } from '../../../database/types.js';
import type { DeadLetter, DeadLetterFilter } from '../../operate/types.js';
import type { DeadLetterCause } from '../types.js';

/** A row for `trysail.dead_letters`. */
export interface NewDeadLetter {
  cause: DeadLetterCause;
  reason: string;
  key?: string;
  sequence?: number;
  text?: string;
  /** Identifies a message that has no key, so that its redelivery adds no second row. */
  digest?: string;
}

const insert = statement(`
  insert into trysail.dead_letters (group_id, cause, reason, key, sequence, body, digest)
  select $1::integer, * from unnest(
    $2::text[], $3::text[], $4::text[], $5::bigint[], $6::text[], $7::text[]
  )
  on conflict do nothing`);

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
      select ctid ${CHOSEN} and id > $7::bigint order by id limit $8 for update
    ))
    returning id, key, case when $6 then body end as text
  )
  select id::text, key, text from taken order by taken.id`;

const selectNewest = 'select max(id)::text as id from trysail.dead_letters where group_id = $1';

/** Keeps events that will not be handled. */
export async function addDeadLetters(
  db: Queryable,
  groupId: number,
  letters: readonly NewDeadLetter[],
): Promise<void> {
  if (letters.length === 0) return;
  const rows = letters.map((letter) => ({ ...letter, reason: storable(letter.reason) }));
  const values = columns(rows, 'cause', 'reason', 'key', 'sequence', 'text', 'digest');
  await db.query(insert, [groupId, ...values]);
}

type GroupFilter = DeadLetterFilter & { groupId: number };

/** The letters that an operator has chosen, up to `newest`. With `runnable`, only those that can be retried. */
export interface LetterChoice extends GroupFilter {
  id: string | undefined;
  newest: string;
  runnable: boolean;
}

/** A letter that was deleted. It has its `text` if it was chosen as `runnable`. */
export type Taken = { id: string; key: string; text: string };

/** The letters before an id, newest first. */
export async function readDeadLetters(
  db: Queryable,
  { groupId, key, cause }: GroupFilter,
  before: string,
  limit: number,
): Promise<DeadLetter[]> {
  const values = [groupId, key, cause, before, limit];
  return (await db.query<DeadLetter>(selectPage, values)).rows.map(withoutNulls);
}

export async function newestLetter(db: Queryable, groupId: number): Promise<string> {
  return (await db.query<{ id: string | null }>(selectNewest, [groupId])).rows[0]?.id ?? '0';
}

export function countLetters(db: Queryable, choice: LetterChoice): Promise<number> {
  return count(db, `select count(*)::float8 ${CHOSEN}`, valuesOf(choice));
}

/** Deletes the next of the chosen letters, oldest first. */
export async function takeLetters(
  tx: Queryable,
  choice: LetterChoice,
  after: string,
  limit: number,
): Promise<Taken[]> {
  return (await tx.query<Taken>(takeStep, [...valuesOf(choice), after, limit])).rows;
}

function valuesOf({ groupId, key, cause, id, newest, runnable }: LetterChoice): unknown[] {
  return [groupId, key, cause, id, newest, runnable];
}
