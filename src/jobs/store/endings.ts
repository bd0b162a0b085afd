import { deleteBatch, type Prune } from '../../background/prune.js';
import type { Outcome } from '../../core/errors.js';
import type { StoredError } from '../../core/stored-error.js';
import { interval } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable, Transaction } from '../../database/types.js';
import type { JobStatus } from '../types.js';
import { leaseOf } from './claims.js';
import { jsonColumn } from './columns.js';

/** How a worker leaves a job. `'unstarted'` hands it back, and does not count the attempt. */
export interface Ending {
  status: 'completed' | 'failed' | 'unknown' | 'waiting' | 'unstarted';
  /** As JSON. A large one waits for its commit outside the heap. */
  result?: string | Buffer | undefined;
  outcome?: Outcome | undefined;
  error?: StoredError | undefined;
  /** Milliseconds until the next attempt, or until `verify` is asked again. */
  delay?: number | undefined;
  /** Set if the attempt that the claim counted was never made. */
  refund?: true | undefined;
}

/** An ending on its way to the database, which stores it only if the token still holds the job. */
export interface FencedEnding {
  id: string;
  token: string;
  ending: Ending;
}

const END = statement(
  `select trysail.end_jobs($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) as stored`,
);

const EXPIRED = `name = $1::text and status = $2::text and finished_at < now() - ${interval('$3')} order by finished_at`;
const PRUNE_JOBS = deleteBatch('trysail.jobs', EXPIRED);
const PRUNE_STARTS = deleteBatch('trysail.job_starts', 'expires_at < now() order by expires_at');
const PRUNE_WORKERS = deleteBatch('trysail.job_workers', 'alive_until < now()');

/** A thousand years: any more could reach past the times that PostgreSQL can hold. */
export const LONGEST_WAIT = 3e13;

function valuesOf(name: string, must: boolean, fenced: readonly FencedEnding[]): unknown[] {
  const rows = fenced.map(
    ({ id, token, ending: { status, result, outcome, error, delay, refund } }) => ({
      id,
      token,
      status: status === 'completed' ? undefined : status,
      result: result?.toString(),
      refund,
      outcome,
      error: error && JSON.stringify(error),
      delay: delay && Math.min(delay, LONGEST_WAIT),
    }),
  );
  const fields = [
    'id',
    'token',
    'status',
    'result',
    'outcome',
    'error',
    'delay',
    'refund',
  ] as const;
  return [name, must, rows.length, ...fields.map((field) => jsonColumn(rows, field))];
}

/** Stores endings in one commit, and says of each whether its worker still had the job. */
export async function endJobs(
  db: Queryable,
  name: string,
  fenced: readonly FencedEnding[],
): Promise<boolean[]> {
  const { rows } = await db.query<{ stored: string[] | null }>(END, valuesOf(name, false, fenced));
  const stored = rows[0]?.stored && new Set(rows[0].stored);
  return fenced.map(({ id, token }) => !stored || stored.has(leaseOf(token, id)));
}

/**
 * Adds a job's ending to the transaction that did its work, which fails without the lease. The
 * statement travels with COMMIT, so a worker that freezes is never holding the job's row.
 */
export function queueEnding(tx: Transaction, name: string, fenced: FencedEnding): void {
  tx.queue(END, valuesOf(name, true, [fenced]));
}

/** What deletes this name's jobs once they have had each status for so long, and what else has expired. */
export function prunesOf(
  db: Queryable,
  name: string,
  kept: Partial<Record<JobStatus, number | false>>,
): Prune[] {
  const jobs = Object.entries(kept).flatMap(([status, age]) =>
    age === false ? [] : [() => db.query(PRUNE_JOBS, [name, status, Math.min(age, LONGEST_WAIT)])],
  );
  return [...jobs, () => db.query(PRUNE_STARTS), () => db.query(PRUNE_WORKERS)];
}
