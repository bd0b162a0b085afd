import { after, BYTES, ms, PLANNED, READY } from './parts.js';

/** A reply of this size fits in a socket's buffers, so a frozen worker cannot keep a claim from committing. */
const INLINE_BYTES = 64_000;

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
        when bytes_so_far <= ${INLINE_BYTES} and attempts = 1 and outcome is null and origin is null then json_build_array(
          id, bytes, number, key, floor(${ms('created_at')}), ${ms('run_at')}, data, metadata, traceparent, tracestate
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

export const CLAIM_FUNCTIONS: string = WINDOW + CLAIM;
