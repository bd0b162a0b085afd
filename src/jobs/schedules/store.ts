import { deleteBatch, type Prune } from '../../background/prune.js';
import { own } from '../../database/parsers.js';
import { columns, milliseconds, timestamp } from '../../database/sql.js';
import type { Queryable, Transaction } from '../../database/types.js';
import type { ScheduleState } from './plan.js';
import { scheduleOf } from './tick-id.js';

/** Names a schedule, and says when it ticks. */
interface Timed {
  name: string;
  cron: string;
  timeZone: string;
}

/** A schedule as a worker leaves it. `added` is the id of the job that it has just been given. */
export interface ScheduleUpdate extends Timed {
  nextAt: number;
  added: string | undefined;
}

// Rows are made and locked in one order, so workers that start together cannot deadlock.
const CREATE = `
  insert into trysail.job_schedules (kind, name, cron, time_zone, seen_at)
  select $1, name, cron, time_zone, now()
  from unnest($2::text[], $3::text[], $4::text[]) as given (name, cron, time_zone)
  order by name collate "C"
  on conflict do nothing`;

const LOCK = `
  select from trysail.job_schedules where kind = $1 and name = any ($2::text[])
  order by name for update`;

// Apart from the lock, so that it sees the job which the lock's last holder added.
const READ = own(`
  select schedule.name, cron, time_zone as "timeZone",
    ${milliseconds('next_at')} as "nextAt", ${milliseconds('seen_at')} as "seenAt",
    case
      when job.status = 'waiting' and job.started_at is null then 'queued'
      when job.status in ('waiting', 'running') then 'begun'
      -- If verify finds that it did not run, it will.
      when job.status = 'unknown' and job.wake_at is not null then 'begun'
      else 'ended'
    end as "lastJob"
  from trysail.job_schedules schedule
  left join trysail.jobs job on job.name = $1 and job.id = last_job
  where kind = $1 and schedule.name = any ($2::text[])`);

const SAVE = `
  update trysail.job_schedules schedule
  set cron = given.cron, time_zone = given.time_zone, next_at = ${timestamp('given.next_at')},
    seen_at = greatest(seen_at, ${timestamp('$2')}), last_job = coalesce(added, last_job)
  from unnest($3::text[], $4::text[], $5::text[], $6::float8[], $7::text[])
    as given (name, cron, time_zone, next_at, added)
  where kind = $1 and schedule.name = given.name`;

const FORGET = deleteBatch(
  'trysail.job_schedules',
  "kind = $1 and name <> all ($2::text[]) and seen_at < now() - interval '7 days'",
);

const SET_LAST_JOB = `
  update trysail.job_schedules schedule set last_job = given.id
  from unnest($2::text[], $3::text[]) as given (name, id)
  where kind = $1 and schedule.name = given.name`;

export async function createSchedules(tx: Queryable, job: string, wanted: Timed[]): Promise<void> {
  await tx.query(CREATE, [job, ...columns(wanted, 'name', 'cron', 'timeZone')]);
}

/** Locks a job's schedules of these names, and reads them. */
export async function lockSchedules(
  tx: Transaction,
  job: string,
  names: string[],
): Promise<Map<string, ScheduleState>> {
  tx.queue(LOCK, [job, names]);
  const { rows } = await tx.query<ScheduleState & { name: string }>(READ, [job, names]);
  return new Map(rows.map((row) => [row.name, row]));
}

export async function saveSchedules(
  tx: Queryable,
  job: string,
  updates: ScheduleUpdate[],
  now: number,
): Promise<void> {
  const values = columns(updates, 'name', 'cron', 'timeZone', 'nextAt', 'added');
  await tx.query(SAVE, [job, now, ...values]);
}

/** Deletes a job's other schedules, if no worker has had them for a week. */
export function pruneSchedules(db: Queryable, job: string, kept: Timed[]): Prune {
  return () => db.query(FORGET, [job, ...columns(kept, 'name')]);
}

/**
 * Of jobs that an operator would run again, those that overlap no other job of their schedule.
 * Each becomes its schedule's last, so that the next tick waits for it in turn.
 */
export async function withoutOverlaps(
  tx: Transaction,
  job: string,
  ids: string[],
): Promise<string[]> {
  const names = ids.flatMap((id) => scheduleOf(id) ?? []);
  if (names.length === 0) return ids;
  const states = await lockSchedules(tx, job, names);
  const chosen = new Map<string, string>();
  const allowed = ids.filter((id) => {
    const name = scheduleOf(id) ?? '';
    const state = states.get(name);
    if (!state) return true;
    if (state.lastJob !== 'ended' || chosen.has(name)) return false;
    chosen.set(name, id);
    return true;
  });
  await tx.query(SET_LAST_JOB, [job, [...chosen.keys()], [...chosen.values()]]);
  return allowed;
}
