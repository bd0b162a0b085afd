/** The schedules' part of the first version of the jobs' tables. */
export const SCHEDULES_TABLE = `
create table trysail.job_schedules (
  kind text collate "C" not null,
  name text collate "C" not null,
  cron text not null,
  time_zone text not null,
  -- The first tick that has no job yet.
  next_at timestamptz,
  -- When a worker with this cron text last looked.
  seen_at timestamptz not null,
  last_job text collate "C",
  primary key (kind, name)
)`;
