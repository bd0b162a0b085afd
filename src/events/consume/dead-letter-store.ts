import { columns, storable } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable } from '../../database/types.js';
import type { DeadLetterCause } from './types.js';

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
