import { deleteBatch } from '../../background/prune.js';
import { readJson } from '../../core/json.js';
import type { StoredError } from '../../core/stored-error.js';
import { count, timestamp } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';
import type { SagaStatus } from '../types.js';

/** A saga whose result someone is waiting for. */
export interface Awaited {
  id: string;
  /** The transaction that started it, which may still be open. */
  transactionId: string | undefined;
}

/** How a saga ended, or got stuck. Without a status, it does not exist and never will. */
export interface SagaEnding {
  status?: SagaStatus | undefined;
  /** As JSON. */
  result?: string | undefined;
  cause?: StoredError | undefined;
  problem?: StoredError | undefined;
}

/** One read of endings stops at the result that reaches this. */
const ENDINGS_BYTES = 4_000_000;

const READ_ENDINGS = `
  select index, status, result, cause, problem from (
    select awaited.place::integer - 1 as index, status, result, cause, problem,
      sum(octet_length(result)) over (rows between unbounded preceding and 1 preceding) as bytes_before
    from unnest($1::text[], $2::text[]) with ordinality as awaited (id, transaction_id, place)
    left join lateral (select * from trysail.sagas where id = awaited.id limit 1) saga on true
    where status in ('completed', 'compensated', 'stuck')
       or (saga.id is null
           and coalesce(pg_visible_in_snapshot(transaction_id::xid8, pg_current_snapshot()), true))
  ) ended
  where coalesce(bytes_before, 0) < ${ENDINGS_BYTES}
`;

const EXPIRED = `finished_at < ${timestamp('$1')} and name = any ($2::text[]) order by finished_at`;

const PRUNE = `
  with gone as (
    ${deleteBatch('trysail.sagas', EXPIRED)} returning id
  ), steps as (
    delete from trysail.saga_steps where saga_id = any (array(select id from gone))
  ), signals as (
    delete from trysail.saga_signals where saga_id = any (array(select id from gone))
  )
  select count(*)::integer as count from gone
`;

type EndingRow = { index: number; status: SagaStatus | null } & Record<
  'result' | 'cause' | 'problem',
  string | null
>;

/** The endings that there are so far, by index in `awaited`, and whether some may have been left out. */
export async function readEndings(
  db: Queryable,
  awaited: readonly Awaited[],
): Promise<{ endings: Map<number, SagaEnding>; more: boolean }> {
  const values = [awaited.map(({ id }) => id), awaited.map(({ transactionId }) => transactionId)];
  const { rows } = await db.query<EndingRow>(READ_ENDINGS, values);
  const toEnding = (row: EndingRow): SagaEnding => ({
    status: row.status ?? undefined,
    result: row.result ?? undefined,
    cause: readJson<StoredError>(row.cause),
    problem: readJson<StoredError>(row.problem),
  });
  const bytes = rows.reduce((sum, { result }) => sum + Buffer.byteLength(result ?? ''), 0);
  const endings = new Map(rows.map((row) => [row.index, toEnding(row)]));
  return { endings, more: bytes >= ENDINGS_BYTES };
}

/** Deletes a batch of the sagas of these names that finished before `before`, and says how many. */
export function pruneSagas(db: Queryable, names: string[], before: number): Promise<number> {
  return count(db, PRUNE, [Math.max(0, before), names]);
}
