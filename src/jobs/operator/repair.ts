import { UsageError } from '../../core/errors.js';
import { writeJson } from '../../core/json.js';
import { oneOf, optional, readOptions, type Settings, unchecked } from '../../core/options.js';
import { MAX_JSON_BYTES } from '../../core/write-payload.js';
import {
  type ActionResult,
  actionRules,
  inSteps,
  ROWS_PER_STEP,
  requireOneOrAll,
} from '../../database/bulk.js';
import { nameRule } from '../../database/names.js';
import type { Database } from '../../database/types.js';
import { withoutOverlaps } from '../schedules/store.js';
import { CANCELLED } from '../store/jobs.js';
import { channelOf } from '../store/schema.js';
import type { JobStatus } from '../types.js';
import { filterRules, filterValues, PASSES_FILTER, requireName } from './tables.js';
import type { CancelJobsOptions, JobSelection, SettleJobsOptions } from './types.js';

const rules = { ...filterRules, ...actionRules, name: nameRule, id: optional(nameRule) };
const cancelRules = { ...rules, status: optional(oneOf('waiting', 'failed')) };
const settleRules = { ...rules, as: oneOf('completed', 'not-run', 'cancelled'), result: unchecked };

// With no token, a `verify` that is still under way can store nothing.
const RELEASED = 'wake_at = null, token = null, owner = null';
const ENDED = `${RELEASED}, queued_in = null, finished_at = now()`;
const QUEUED = `${RELEASED}, status = 'waiting', queued_in = pg_current_xact_id(), run_at = now(),
  finished_at = null, retry_until = null, attempts = 0`;

// Jobs that were added or ended after the count are left alone: nobody has confirmed them.
const CHOSEN = `${PASSES_FILTER} and status = any ($4::text[]) and ($5::text is null or id = $5)
  and coalesce(finished_at, created_at) <= coalesce($6::timestamptz, now())`;

const COUNT = `
  select count(*)::float8 as matched, to_json(now()) #>> '{}' as at from trysail.jobs where ${CHOSEN}`;

// In the primary key's order, so that the steps together read each row once.
const LOCK_NEXT = `
  select id from trysail.jobs where ${CHOSEN} and id > $7
  order by id limit ${ROWS_PER_STEP} for update`;

interface Repair {
  from: JobStatus[];
  /** SQL that sets the columns. Its own values begin at $3. */
  set: string;
  values?: unknown[];
  runsAgain?: boolean;
}

/** Gives failed jobs a fresh set of attempts. A schedule's job is left while another of that schedule is unfinished. */
export async function retryJobs(db: Database, options: JobSelection): Promise<ActionResult> {
  const chosen = readOptions('retryJobs', options, rules);
  // Doubt outlives a retry, but an old "no" says nothing about the new attempts.
  const set = `${QUEUED}, outcome = nullif(outcome, 'refused')`;
  return repair('retryJobs', db, chosen, { from: ['failed'], set, runsAgain: true });
}

/** Cancels waiting jobs, or failed ones. A running job cannot be cancelled. */
export async function cancelJobs(db: Database, options: CancelJobsOptions): Promise<ActionResult> {
  const { status, ...chosen } = readOptions('cancelJobs', options, cancelRules);
  const usual: JobStatus[] = chosen.all ? ['waiting'] : ['waiting', 'failed'];
  return repair('cancelJobs', db, chosen, { from: status ? [status] : usual, set: CANCELLED });
}

/** Says what became of jobs that may have run. */
export async function settleJobs(db: Database, options: SettleJobsOptions): Promise<ActionResult> {
  const { as, result, ...chosen } = readOptions('settleJobs', options, settleRules);
  if (result !== undefined && as !== 'completed') {
    throw new UsageError("settleJobs takes a result only with as: 'completed'.");
  }
  const settlements = {
    completed: {
      set: `${ENDED}, status = 'completed', outcome = null, error = null, result = $3`,
      values: [writeJson(result, 'settleJobs: result', MAX_JSON_BYTES)],
    },
    'not-run': { set: `${QUEUED}, outcome = 'not-run'`, runsAgain: true },
    cancelled: { set: `${ENDED}, status = 'cancelled'` },
  };
  return repair('settleJobs', db, chosen, { from: ['unknown'], ...settlements[as] });
}

async function repair(
  owner: string,
  db: Database,
  chosen: Settings<typeof rules>,
  { from, set, values = [], runsAgain }: Repair,
): Promise<ActionResult> {
  const { name, id, all, dryRun } = chosen;
  requireOneOrAll(owner, 'id', id, all);
  await requireName(owner, db, name);
  const which = [...filterValues(name, chosen), from, id];
  type Count = { matched: number; at: string };
  const [{ matched, at }] = (await db.query<Count>(COUNT, [...which, null])).rows as [Count];
  if (dryRun || matched === 0) return { matched, changed: 0 };
  const update = `update trysail.jobs set ${set} where name = $1 and id = any ($2::text[])`;
  return inSteps(db, chosen, async (tx, after = '') => {
    const { rows } = await tx.query<{ id: string }>(LOCK_NEXT, [...which, at, after]);
    const places = rows.map((row) => row.id);
    const ids = runsAgain ? await withoutOverlaps(tx, name, places) : places;
    tx.queue(update, [name, ids, ...values]);
    tx.notify(channelOf(name));
    return { places, changed: ids.length };
  });
}
