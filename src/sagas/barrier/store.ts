import { deleteBatch } from '../../background/prune.js';
import { count, interval, timestamp } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';
import { dateOfKey } from '../keys.js';

/** What a barrier knows of a key. `'pruned'` means that it may have had the key, and deleted it. */
export interface KeyRecord {
  state: 'open' | 'done' | 'undone' | 'pruned';
  result: string | null;
}

// These go through callers' ORMs as well, so they take and give only text.
const ISSUED_AT = timestamp('$2::text');

// The update waits for a rival's transaction, and then returns its row, locked. It also keeps a key
// that is still being retried from being pruned. A key that was pruned after the statement's
// snapshot was taken is not yet behind the horizon, but its row is still in that snapshot.
const ENTER = `
  with horizon as (select issued_at from trysail.barrier_horizon)
  insert into trysail.barriers as entered (key, state, issued_at, expires_at)
  values ($1::text, 'open', ${ISSUED_AT},
          case when $2::text is not null then greatest(now(), ${ISSUED_AT}) + ${interval('$3::text')} end)
  on conflict (key) do update set updated_at = now(), expires_at = excluded.expires_at
  returning result, case
    when state <> 'open' or issued_at is null then state
    when issued_at <= (select issued_at from horizon) then 'pruned'
    when exists (select from trysail.barriers where key = $1::text and state <> 'open') then 'pruned'
    else state
  end as state
`;

const LEAVE = `
  update trysail.barriers set state = $2::text, result = $3::text, updated_at = now()
  where key = $1::text
`;

/** Deletes keys, and in the same commit moves the horizon past them. */
const pruning = (which: string): string => `
  with gone as (
    ${deleteBatch('trysail.barriers', which)} returning issued_at
  ), moved as (
    insert into trysail.barrier_horizon as horizon (issued_at)
    select max(issued_at) from gone having max(issued_at) is not null
    on conflict (is_only) do update set issued_at = greatest(horizon.issued_at, excluded.issued_at)
  )
  select count(*)::text as count from gone
`;

// The lock keeps one caller's transaction from waiting on another's for the horizon's row.
// Its number spells "barrier".
const PRUNE_EXPIRED = pruning(
  `expires_at < now() and (select pg_try_advisory_xact_lock(27691691891320178)) order by expires_at`,
);

const UNUSED_SINCE = `now() - ${interval('$1')}`;
const PRUNE_UNUSED = pruning(
  `updated_at < ${UNUSED_SINCE} and (issued_at is null or issued_at < ${UNUSED_SINCE})`,
);

/** Locks a key until the transaction ends. A saga's key expires `retention` after this use. */
export async function enterKey(
  tx: Queryable,
  key: string,
  retention: number | false,
): Promise<KeyRecord> {
  const values = [key, dateOfKey(key)?.toString() ?? null, retention ? String(retention) : null];
  return (await tx.query<KeyRecord>(ENTER, values)).rows[0] as KeyRecord;
}

/** Records what became of an entered key. `result` is JSON. */
export async function leaveKey(
  tx: Queryable,
  key: string,
  state: 'done' | 'undone',
  result?: string,
): Promise<void> {
  await tx.query(LEAVE, [key, state, result ?? null]);
}

/** Deletes some of the keys that are past their retention. */
export async function pruneExpired(tx: Queryable): Promise<void> {
  await tx.query(PRUNE_EXPIRED);
}

/** Deletes a batch of keys that have been unused for `olderThan`, and says how many. */
export async function pruneUnused(db: Queryable, olderThan: number): Promise<number> {
  return Number(await count(db, PRUNE_UNUSED, [olderThan]));
}
