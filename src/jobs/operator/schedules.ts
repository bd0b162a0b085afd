import { readOptions } from '../../core/options.js';
import { type ActionResult, actionRules } from '../../database/bulk.js';
import { nameRule } from '../../database/names.js';
import { count, interval, milliseconds, withoutNulls } from '../../database/sql.js';
import type { Database } from '../../database/types.js';
import { TEXT_LEASE } from '../schedules/plan.js';
import { hasJobs } from './tables.js';
import type { DryRunOption, ScheduleSummary } from './types.js';

const IS_ATTENDED = `seen_at > now() - ${interval(String(TEXT_LEASE))}`;

const LIST = `
  select kind as job, schedule.name, cron, time_zone as "timeZone", next_at as "nextAt",
    greatest(0, ${milliseconds('now() - next_at')}) as overdue, ${IS_ATTENDED} as attended,
    last_job as "lastJob", job.status as "lastStatus"
  from trysail.job_schedules schedule
  left join trysail.jobs job on job.name = kind and job.id = last_job
  order by kind, schedule.name`;

const ABANDONED = `from trysail.job_schedules where kind = $1 and name = $2 and not ${IS_ATTENDED}`;

const rules = { name: nameRule, schedule: nameRule, dryRun: actionRules.dryRun };

/** Every schedule that a worker has, or lately had. */
export async function listSchedules(db: Database): Promise<ScheduleSummary[]> {
  if (!(await hasJobs('listSchedules', db))) return [];
  return (await db.query<ScheduleSummary>(LIST)).rows.map(withoutNulls);
}

/** Forgets a schedule that was removed from the code. One that a worker still has does not match. */
export async function forgetSchedule(
  db: Database,
  options: { name: string; schedule: string } & DryRunOption,
): Promise<ActionResult> {
  const { name, schedule, dryRun } = readOptions('forgetSchedule', options, rules);
  if (!(await hasJobs('forgetSchedule', db))) return { matched: 0, changed: 0 };
  const values = [name, schedule];
  const matched = await count(db, `select count(*)::float8 ${ABANDONED}`, values);
  const changed = dryRun ? 0 : (await db.query(`delete ${ABANDONED}`, values)).rowCount;
  return { matched, changed };
}
