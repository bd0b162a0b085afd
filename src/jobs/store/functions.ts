import { elements } from './columns.js';

// The hot statements are functions for the sake of these settings. A plan made while the table was
// small would go on scanning all of it, and only a plain index scan marks dead entries as it passes.
const PLANNED = `
  language plpgsql
  set enable_seqscan = off
  set enable_bitmapscan = off
  set enable_hashjoin = off
  set enable_mergejoin = off
  set plan_cache_mode = force_generic_plan
  set jit = off`;

const READY = `status = 'waiting' and wake_at is null`;
const ms = (time: string): string => `date_part('epoch', ${time}) * 1000`;
const after = (time: string, wait: string): string =>
  `${time} + ${wait} * interval '1 millisecond'`;

/** The most new jobs that a survey reads. Past this, the worker looks for their lanes instead. */
export const MOST_ARRIVALS = 5000;
/** A reply of this size fits in a socket's buffers, so a frozen worker cannot keep a claim from committing. */
const INLINE_BYTES = 64_000;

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

// The starts that count against a rate at this moment. No row if there are none.
const WINDOW = `
  create function trysail.job_window(job text, for_key text, moment timestamptz)
  returns table (used bigint, total bigint, opens_at timestamptz, ends_at timestamptz)
  language sql stable as $function$
    select last.after - first.before, last.after, first.expires_at, last.expires_at
    from (
      select before, expires_at from trysail.job_starts
      where name = job and key = for_key and expires_at > moment
      order by expires_at, before limit 1
    ) first, (
      select after, expires_at from trysail.job_starts
      where name = job and key = for_key and expires_at > moment
      order by expires_at desc, before desc limit 1
    ) last
  $function$;
`;

/** SQL for the bytes that a job takes in memory. `octet_length` reads only a value's header. */
export const BYTES = 'coalesce(octet_length(data), 0) + coalesce(octet_length(metadata), 0)';

// Takes the first jobs of each lane, in equal shares. With limits, claims take turns under a lock,
// and each statement after it sees what the last one committed. All of it is one statement to the
// worker, which therefore cannot freeze while it holds the lock.
//
// A job is taken only if the worker's last survey saw it, and so also saw any that was added before
// it and lowered the lane's floor. One from a restored dump may carry a transaction id yet to come.
const CLAIM = `
  create function trysail.claim_jobs(
    job text, level integer, keys text[], floors bigint[], seen pg_snapshot,
    most integer, most_bytes float8, new_token uuid, new_owner text, lease float8, retry_for float8,
    leases_from float8, running_limit bigint, rate_limit bigint, rate_per float8,
    key_running_limit bigint, key_rate_limit bigint, key_rate_per float8
  ) returns json ${PLANNED} as $function$
  declare
    moment timestamptz := now();
    paused text[] := array(select key from trysail.job_pauses where name = job and key = any (keys || ''::text));
    running jsonb;
    running_room bigint;
    rate_room bigint;
    opens_at timestamptz;
    tried integer;
    rooms bigint[];
    claimed json;
    taken jsonb;
    total bigint;
    is_cut boolean;
  begin
    if num_nonnulls(running_limit, rate_limit, key_running_limit, key_rate_limit) > 0 then
      perform pg_advisory_xact_lock(hashtextextended('trysail.jobs ' || job, 0));
      moment := clock_timestamp();
    end if;
    if num_nonnulls(running_limit, key_running_limit) > 0 then
      select jsonb_object_agg(key, count), running_limit - coalesce(sum(count), 0)
      into running, running_room
      from (
        select key, count(*) from trysail.jobs
        where name = job and status = 'running' and wake_at >= to_timestamp(leases_from / 1000)
        group by key
      ) counted;
    end if;
    if rate_limit is not null then
      select rate_limit - coalesce(min(used), 0), coalesce(min(span.opens_at), ${after('moment', 'rate_per')})
      into rate_room, opens_at from trysail.job_window(job, '', moment) span;
    end if;
    if '' = any (paused) then running_room := 0; end if;
    most := greatest(0, least(most, running_room, rate_room));
    tried := least(most, cardinality(keys));

    rooms := array(
      select case when key = any (paused) then 0 when key <> '' then least(
        key_running_limit - coalesce((running ->> key)::bigint, 0),
        case when key_rate_limit is not null then
          key_rate_limit - coalesce((select used from trysail.job_window(job, key, moment)), 0) end
      ) end
      from unnest(keys[:tried]) key
    );

    with found as (
      select head.*, sum(bytes) over (rows unbounded preceding) as bytes_so_far
      from unnest(keys[:tried], floors[:tried], rooms) with ordinality as lane (key, floor, room, place), lateral (
        select ctid, ${BYTES} as bytes from trysail.jobs
        where name = job and priority = level and key = lane.key and number >= lane.floor and ${READY}
          and (queued_in is null or pg_visible_in_snapshot(queued_in, seen)
               or queued_in > (select pg_snapshot_xmax(pg_current_snapshot())))
        order by number
        limit greatest(0, least(room, most / tried + (place <= most % tried)::integer))
        for no key update skip locked
      ) head
    ), started as (
      update trysail.jobs set
        status = 'running', token = new_token, owner = new_owner, queued_in = null,
        attempts = attempts + 1, started_at = moment, wake_at = ${after('moment', 'lease')},
        retry_until = coalesce(retry_until, ${after('moment', 'retry_for')})
      from found
      where jobs.ctid = found.ctid and bytes_so_far - bytes < most_bytes
      returning key, bytes, case
        when bytes_so_far <= ${INLINE_BYTES} and attempts = 1 and outcome is null then json_build_array(
          id, bytes, number, key, ${ms('created_at')}, ${ms('run_at')}, data, metadata, traceparent, tracestate
        ) else json_build_array(id, bytes) end as sent
    )
    select coalesce(json_agg(sent), '[]'), count(*), coalesce(sum(bytes), 0) >= most_bytes,
           (select jsonb_object_agg(key, count) from (select key, count(*) from started group by key) counted)
    into claimed, total, is_cut, taken from started;

    if total > 0 and num_nonnulls(rate_limit, key_rate_limit) > 0 then
      insert into trysail.job_starts (name, key, expires_at, before, after)
      select job, key, greatest(${after('moment', 'per')}, span.ends_at),
             coalesce(span.total, 0), coalesce(span.total, 0) + count
      from (
        select '', total, rate_per where rate_limit is not null
        union all
        select key, value::bigint, key_rate_per from jsonb_each_text(taken)
        where key <> '' and key_rate_limit is not null
      ) starts (key, count, per)
      left join lateral trysail.job_window(job, key, moment) span on true;
    end if;

    return json_build_object(
      'now', ${ms('moment')}, 'jobs', claimed, 'isCut', is_cut,
      'isFull', coalesce(running_room <= total, false),
      'opensAt', case when rate_room <= total then ${ms('opens_at')} end,
      'lanes', (
        select coalesce(json_agg(json_build_array(
          (select number from trysail.jobs
           where name = job and priority = level and key = lane.key and number >= lane.floor and ${READY}
           order by number limit 1),
          count, coalesce(room <= count, false),
          case when room <= count and key_rate_limit is not null then
            (select ${ms('span.opens_at')} from trysail.job_window(job, key, moment) span where used >= key_rate_limit) end
        ) order by place), '[]')
        from unnest(keys[:tried], floors[:tried], rooms) with ordinality as lane (key, floor, room, place),
             coalesce((taken ->> key)::bigint, 0) count
      )
    );
  end
  $function$;
`;

// Stores how attempts ended, each fenced by its token. It answers with the tokens and ids that it
// stored if it missed any, or with `must` fails, and so takes a job's own transaction with it.
// `offset 0` hides the name from the planner, which could otherwise read every job that has it.
const END = `
  create function trysail.end_jobs(
    job text, must boolean, expected integer,
    ids text, tokens text, statuses text, results text, outcomes text, errors text, delays text
  ) returns json ${PLANNED} as $function$
  declare
    stored json;
  begin
    with ended as (
      update trysail.jobs set
        status      = case sent.status when 'unstarted' then 'waiting' else sent.status end,
        token       = null,
        owner       = null,
        result      = sent.result,
        outcome     = case sent.status when 'unstarted' then jobs.outcome else sent.outcome end,
        error       = case sent.status when 'completed' then sent.error else coalesce(sent.error, jobs.error) end,
        attempts    = attempts - (sent.status = 'unstarted')::integer,
        retry_until = case when sent.status <> 'unstarted' or attempts > 1 then retry_until end,
        wake_at     = sent.wake_at,
        run_at      = case sent.status when 'waiting' then sent.wake_at else run_at end,
        queued_in   = case when sent.status in ('waiting', 'unstarted') then pg_current_xact_id() end,
        finished_at = case when sent.status = 'unknown' then coalesce(finished_at, now())
                           when sent.status in ('completed', 'failed') then now() end
      from (
        select job as name, id, token, coalesce(status, 'completed') as status, result, outcome, error,
               ${after('now()', 'delay::float8')} as wake_at
        from ${elements('ids', 'tokens', 'statuses', 'results', 'outcomes', 'errors', 'delays')}
             as sent (id, token, status, result, outcome, error, delay)
        offset 0
      ) sent
      where jobs.name = sent.name and jobs.id = sent.id and jobs.token = sent.token::uuid
      returning sent.token, sent.id
    )
    select case when (select count(*) from ended) < expected
                then (select coalesce(json_agg(token || id), '[]') from ended) end
    into stored;
    if must and stored is not null then
      raise exception 'The job has passed to another worker.' using errcode = 'object_not_in_prerequisite_state';
    end if;
    return stored;
  end
  $function$;
`;

export const FUNCTIONS: string = SURVEY + FIND_LANES + WINDOW + CLAIM + END;
