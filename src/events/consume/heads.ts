import { columns } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable } from '../../database/types.js';
import type { Head } from '../envelope/format.js';

const nudgeDiffering = statement(`
  insert into trysail.key_nudges (group_id, key, sequence, head_id)
  select $1::integer, head.*
  from unnest($2::text[], $3::bigint[], $4::text[]) as head (key, sequence, id)
  left join lateral (
    select sequence, event_id from trysail.cursors where group_id = $1 and key = head.key limit 1
  ) cursor on true
  where head.sequence > coalesce(cursor.sequence, 0)
    or (head.sequence = cursor.sequence and head.id <> cursor.event_id)
  returning key`);

/**
 * Takes a producer's word on how far keys have got, which is the only sign of a lost last event.
 * Returns the keys whose cursors disagree.
 */
export async function noteHeads(
  db: Queryable,
  groupId: number,
  heads: readonly Head[],
): Promise<string[]> {
  if (heads.length === 0) return [];
  const values = [groupId, ...columns(heads, 'key', 'sequence', 'id')];
  const { rows } = await db.query<{ key: string }>(nudgeDiffering, values);
  return rows.map(({ key }) => key);
}
