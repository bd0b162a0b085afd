import { interval } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable } from '../../database/types.js';
import { elements, jsonColumn } from './columns.js';
import { ms } from './functions/parts.js';

/** A job that has been checked, ready to be written. */
export interface JobRow {
  id: string;
  /** Whether the caller chose the id, so that it may be taken. */
  isNamed: boolean;
  /** As JSON. */
  data: string | undefined;
  metadata: string | undefined;
  key: string | undefined;
  priority: number | undefined;
  delay: number | undefined;
  /** Milliseconds since 1970. */
  at: number | undefined;
  traceparent: string | undefined;
  tracestate: string | undefined;
}

const FIELDS = [
  'id',
  'data',
  'metadata',
  'key',
  'priority',
  'delay',
  'at',
  'traceparent',
  'tracestate',
] as const;

/** SQL for when a job is due, given `delay` and `at` as text. */
export const dueAt = (delay: string, at: string): string =>
  `coalesce(to_timestamp(${at}::float8 / 1000), now() + ${interval(delay)}, now())`;

/** `origin` is SQL for the root of an idempotency key that a job inherits, along with the doubt. */
const insert = (origin: string): string => `
  insert into trysail.jobs
    (number, name, id, data, metadata, key, priority, run_at, wake_at, traceparent, tracestate,
     origin, outcome)
  select number, $1::text, id, data, metadata, coalesce(key, ''), coalesce(priority::integer, 0),
         due, case when due > now() then due end, traceparent, tracestate,
         ${origin}, case when ${origin} is not null then 'unknown' end
  from (
    select nextval('trysail.job_numbers') as number, ${dueAt('delay', 'at')} as due, *
    from ${elements(...FIELDS.map((_, index) => `$${index + 2}`))} as sent (${FIELDS.join(', ')})
  ) sent`;

// Ids that were made here cannot be taken, and looking costs a third of the insert.
const INSERT_NEW = statement(insert('null::text'));

// Numbered first and sorted after, so that two lists with the same ids keep their order and cannot
// deadlock. Only a row that is deleted here is locked, so this never holds up a running job.
const INSERT_NAMED = statement(`
  with limited as (
    select set_config('lock_timeout', coalesce($11::text, current_setting('lock_timeout')), true)
  ), freed as (
    delete from trysail.jobs where ctid = any (array(
      select found.ctid from json_array_elements_text($2::text::json) as sent (id), lateral (
        select ctid, status from trysail.jobs where name = $1::text and id = sent.id limit 1
      ) found
      where status = 'cancelled' and exists (select from limited)
    ))
    returning id, outcome, coalesce(origin, number || ':' || floor(${ms('created_at')})::bigint) as origin
  ), doubts as (
    select coalesce(jsonb_object_agg(id, origin) filter (where outcome = 'unknown'), '{}') as origins from freed
  )
  ${insert('(select origins from doubts) ->> id')}
  where (select origins from doubts) is not null and exists (select from limited)
  order by id, number
  on conflict (name, id) do nothing
  returning id
`);

/** An id held by someone's open transaction must not hold up the other callers in a shared statement. */
const SHARED_LOCK_TIMEOUT = '100ms';

/** Writes jobs in one statement, and says of each whether it is new. */
export async function insertJobs(
  on: Queryable,
  name: string,
  jobs: readonly JobRow[],
  { isShared = false } = {},
): Promise<boolean[]> {
  const values = [name, ...FIELDS.map((field) => jsonColumn(jobs, field))];
  if (!jobs.some(({ isNamed }) => isNamed)) {
    await on.query(INSERT_NEW, values);
    return jobs.map(() => true);
  }
  values.push(isShared ? SHARED_LOCK_TIMEOUT : null);
  const { rows } = await on.query<{ id: string }>(INSERT_NAMED, values);
  const inserted = new Set(rows.map(({ id }) => id));
  return jobs.map(({ id }) => inserted.delete(id));
}
