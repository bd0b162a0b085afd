import { interval, milliseconds, timestamp } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable } from '../../database/types.js';

/** What one worker wants to know. Times are the database's, in milliseconds since 1970. */
export interface SurveyRequest {
  name: string;
  /** The snapshot of its last survey, if it trusts one. */
  seen: string | undefined;
  /** No delay that it has seen ends before this. */
  delaysFrom: number;
  /** Where to look for leases that have run out. Default: nowhere. */
  leasesFrom: number | undefined;
  /** How far ahead to look for the next delay to end. */
  horizon: number;
}

/** The jobs of one name, as of one moment. */
export interface Survey {
  snapshot: string;
  now: number;
  /** Whether any lane may have jobs that `arrivals` leaves out. */
  isFlooded: boolean;
  /** The lanes that have new jobs ready, each with the lowest number among them. */
  arrivals: [priority: number, key: string, first: number][];
  /** The earliest delay that has ended, and the next that will. */
  dueDelay: number | null;
  nextDelay: number | null;
  /** The earliest lease, or wait to verify, that has ended. */
  dueLease: number | null;
}

/** A lane: the ready jobs with one priority and one key. */
export type LaneName = [priority: number, key: string];

/** The most delayed jobs that one statement makes ready. */
export const PROMOTION_BATCH = 1000;

const SURVEY = statement(`
  select trysail.survey_jobs(name, seen::pg_snapshot, "delaysFrom", "leasesFrom", horizon) as survey
  from json_to_recordset($1::json)
       as request (name text, seen text, "delaysFrom" float8, "leasesFrom" float8, horizon float8)`);

const FIND_LANES = statement(`select trysail.find_job_lanes($1, $2, $3, $4) as lanes`);
const ABOVE_ALL: LaneName = [2 ** 31 - 1, ''];

const PROMOTE = `
  update trysail.jobs set wake_at = null, queued_in = pg_current_xact_id()
  where ctid = any (array(
    select ctid from trysail.jobs
    where name = $1::text and status = 'waiting' and wake_at between ${timestamp('$2')} and now()
    order by wake_at limit ${PROMOTION_BATCH}
    for no key update skip locked
  ))`;

const UNPAUSED = `key <> all (array(select key from trysail.job_pauses where name = $1::text))
  and not exists (select from trysail.job_pauses where name = $1::text and key = '')`;
const HAS_READY = `exists (select from trysail.jobs
  where name = $1::text and status = 'waiting' and wake_at is null and ${UNPAUSED})`;

const IS_BUSY = `
  select exists (select from trysail.jobs where name = $1::text and status = 'running' and wake_at is not null)
      or exists (select from trysail.jobs
                 where name = $1::text and status = 'unknown' and wake_at is not null
                   and (wake_at <= now() or token is not null))
      or exists (select from trysail.jobs
                 where name = $1::text and status = 'waiting' and wake_at <= now() and ${UNPAUSED})
      or ${HAS_READY} as busy`;

const UNTIL_NEXT = `
  select ${milliseconds(`least(
    (select min(wake_at) from trysail.jobs
     where name = $1::text and status in ('waiting', 'unknown') and wake_at > now()),
    (select min(expires_at) from trysail.job_starts
     where name = $1::text and expires_at > now() and ${HAS_READY})
  ) - now()`)} as wait`;

const ANNOUNCE = `
  insert into trysail.job_workers (id, name, owner, concurrency, alive_until)
  values ($1::uuid, $2::text, $3::text, least($4::float8, 2147483647), now() + ${interval('$5')})
  on conflict (id) do update set alive_until = excluded.alive_until`;

/** Surveys for many workers in one statement, each at a cost that depends only on what is new to it. */
export async function surveyJobs(
  db: Queryable,
  requests: readonly SurveyRequest[],
): Promise<Survey[]> {
  const { rows } = await db.query<{ survey: Survey }>(SURVEY, [JSON.stringify(requests)]);
  return rows.map(({ survey }) => survey);
}

/** The next lanes after `last`, from the highest priority down. */
export async function findLanes(
  db: Queryable,
  name: string,
  last: LaneName | undefined,
  most: number,
): Promise<LaneName[]> {
  const values = [name, ...(last ?? ABOVE_ALL), most];
  return (await db.query<{ lanes: LaneName[] }>(FIND_LANES, values)).rows[0]?.lanes ?? [];
}

/** Makes a batch of the jobs whose delay has ended ready, and says how many. */
export async function promoteJobs(db: Queryable, name: string, from: number): Promise<number> {
  return (await db.query(PROMOTE, [name, from])).rowCount;
}

/** Whether any job of this name is due or running. */
export async function isBusy(db: Queryable, name: string): Promise<boolean> {
  return (await db.query<{ busy: boolean }>(IS_BUSY, [name])).rows[0]?.busy === true;
}

/** The milliseconds until the next delay ends or rate opens, if any is to. */
export async function readNextWait(db: Queryable, name: string): Promise<number | undefined> {
  return (await db.query<{ wait: number | null }>(UNTIL_NEXT, [name])).rows[0]?.wait ?? undefined;
}

/** Records that a worker is alive for `length` milliseconds more. */
export async function announceWorker(
  db: Queryable,
  worker: { id: string; name: string; owner: string; concurrency: number },
  length: number,
): Promise<void> {
  await db.query(ANNOUNCE, [worker.id, worker.name, worker.owner, worker.concurrency, length]);
}

export async function withdrawWorker(db: Queryable, id: string): Promise<void> {
  await db.query('delete from trysail.job_workers where id = $1::uuid', [id]);
}
