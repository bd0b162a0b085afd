import { pruneAll } from '../../background/prune.js';
import { integer, readOptions, withDefault } from '../../core/options.js';
import { statement } from '../../database/statement.js';
import type { Database } from '../../database/types.js';
import { keyIn } from '../identity.js';
import { PRUNE } from './queries.js';
import { idempotencySchema } from './schema.js';

/** A key whose first run died or failed. */
export interface UnknownKey {
  /** What `settle` takes. It holds a digest of the caller's scope, never the scope itself. */
  id: string;
  key: string;
  /** When its run ended or its lease ran out. */
  since: Date;
}

const UNKNOWN = statement(`
  select id, lease_until as since
  from trysail.idempotency_keys
  where status is null and lease_until <= now() and expires_at > now() and id like '%:%'
  order by lease_until
  limit $1::int`);

/** Deletes the keys that are past their retention, and says how many. Requests also do this as they come. */
export async function pruneIdempotencyKeys(db: Database): Promise<number> {
  await db.ensure(idempotencySchema);
  return pruneAll(() => db.query(PRUNE));
}

/** Lists the keys whose outcome is unknown, oldest first. `limit` defaults to 100. */
export async function unknownIdempotencyKeys(
  db: Database,
  options?: { limit?: number | undefined },
): Promise<UnknownKey[]> {
  const { limit } = readOptions('unknownIdempotencyKeys', options, {
    limit: withDefault(integer(1), 100),
  });
  await db.ensure(idempotencySchema);
  const { rows } = await db.query<Omit<UnknownKey, 'key'>>(UNKNOWN, [limit]);
  return rows.map(({ id, since }) => ({ id, key: keyIn(id) ?? '', since }));
}
