import { after, ms, PLANNED, READY } from './parts.js';

/** The most new jobs that a survey reads. Past this, the worker looks for their lanes instead. */
const MOST_ARRIVALS = 5000;

// What has changed for one worker: the jobs left waiting by transactions that its last snapshot
// `seen` could not see, however late they committed, and the timers since its floors.
const SURVEY = `
  create function trysail.survey_jobs(
    job text, seen pg_snapshot, delays_from float8, leases_from float8, horizon float8
  ) returns json stable ${PLANNED} as $function$
  declare
    arrivals bigint;
    lanes json;
    first_delay timestamptz;
  begin
    select sum(count), min(wake_at),
           json_agg(json_build_array(priority, key, first) order by first) filter (where first is not null)
    into arrivals, first_delay, lanes
    from (
      select priority, key, count(*), min(wake_at) as wake_at,
             min(number) filter (where wake_at is null) as first
      from (
        select arrival.* from (
          select xid as first, xid as last from pg_snapshot_xip(seen) xid
          where pg_visible_in_snapshot(xid, pg_current_snapshot())
          union all
          select pg_snapshot_xmax(seen), pg_snapshot_xmax(pg_current_snapshot())
        ) unseen, lateral (
          select priority, key, number, wake_at from trysail.jobs
          where name = job and queued_in between unseen.first and unseen.last
          order by queued_in limit ${MOST_ARRIVALS}
        ) arrival
        limit ${MOST_ARRIVALS}
      ) arrived
      group by priority, key
    ) lane;

    first_delay := case when arrivals = ${MOST_ARRIVALS} then '-infinity'
                        else least(first_delay, to_timestamp(delays_from / 1000)) end;
    return json_build_object(
      'snapshot', pg_current_snapshot()::text,
      'now', ${ms('now()')},
      'isFlooded', seen is null or coalesce(arrivals, 0) = ${MOST_ARRIVALS},
      'arrivals', coalesce(lanes, '[]'),
      'dueDelay', (select ${ms('wake_at')} from trysail.jobs
        where name = job and status = 'waiting' and wake_at between first_delay and now()
        order by wake_at limit 1),
      'nextDelay', (select ${ms('wake_at')} from trysail.jobs
        where name = job and status = 'waiting' and wake_at > now() and wake_at <= ${after('now()', 'horizon')}
        order by wake_at limit 1),
      'dueLease', (select ${ms('min(wake_at)')} from unnest(array['running', 'unknown']) as held (as_status), lateral (
        select wake_at from trysail.jobs
        where name = job and status = as_status
          and wake_at between to_timestamp(leases_from / 1000) and now()
        order by wake_at limit 1
      ) oldest where leases_from is not null)
    );
  end
  $function$;
`;

// Steps down the index of ready jobs from one lane to the next, however many jobs each has.
const FIND_LANES = `
  create function trysail.find_job_lanes(job text, below_priority integer, below_key text, most integer)
  returns json stable ${PLANNED} as $function$
  begin
    return (
      with recursive lane (priority, key, place) as (
        select below_priority, below_key collate "C", 0
        union all
        select next.priority, next.key, place + 1 from lane, lateral (
          select priority, key from trysail.jobs
          where name = job and ${READY} and (priority, key) < (lane.priority, lane.key)
          order by priority desc, key desc limit 1
        ) next
        where place < most
      )
      select coalesce(json_agg(json_build_array(priority, key) order by place), '[]') from lane where place > 0
    );
  end
  $function$;
`;

export const SURVEY_FUNCTIONS: string = SURVEY + FIND_LANES;
