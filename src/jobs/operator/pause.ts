import { optional, readOptions } from '../../core/options.js';
import { type ActionResult, actionRules, searchRule } from '../../database/bulk.js';
import { nameRule } from '../../database/names.js';
import type { Database } from '../../database/types.js';
import { channelOf } from '../store/schema.js';
import { requireName } from './tables.js';
import type { JobQueue } from './types.js';

const rules = { name: nameRule, key: optional(nameRule), dryRun: actionRules.dryRun };
const pauseRules = { ...rules, reason: optional(searchRule) };

const PAUSE = `
  insert into trysail.job_pauses (name, key, reason) values ($1, $2, $3) on conflict do nothing`;
const RESUME = 'delete from trysail.job_pauses where name = $1 and key = $2';

/** Stops jobs from starting, on every worker. Those that are running finish, and more can be added. */
export async function pauseJobs(
  db: Database,
  options: JobQueue & { reason?: string | undefined },
): Promise<ActionResult> {
  const { name, key = '', reason, dryRun } = readOptions('pauseJobs', options, pauseRules);
  await requireName('pauseJobs', db, name);
  const changed = dryRun ? 0 : (await db.query(PAUSE, [name, key, reason])).rowCount;
  return { matched: 1, changed };
}

/** Ends the pause of that name, or of that key. */
export async function resumeJobs(db: Database, options: JobQueue): Promise<ActionResult> {
  const { name, key = '', dryRun } = readOptions('resumeJobs', options, rules);
  await requireName('resumeJobs', db, name);
  const changed = dryRun ? 0 : (await db.query(RESUME, [name, key])).rowCount;
  if (changed > 0) db.notify(channelOf(name));
  return { matched: 1, changed };
}
