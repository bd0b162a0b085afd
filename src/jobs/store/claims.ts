import type { Lease } from '../../background/lease-store.js';
import { interval, milliseconds, timestamp } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable } from '../../database/types.js';
import { BYTES } from './functions/parts.js';

/** A `JobLimit`, checked. */
export interface Limit {
  readonly running: number | undefined;
  readonly rate: { readonly limit: number; readonly per: number } | undefined;
}

/** On what terms a worker takes jobs. Times are in milliseconds. */
export interface ClaimTerms {
  name: string;
  /** Shared by all the jobs of one claim. */
  token: string;
  owner: string;
  leaseLength: number;
  most: number;
  bytes: number;
  /** No lease ends before this. */
  leasesFrom: number;
}

export interface LaneClaim extends ClaimTerms {
  priority: number;
  /** In the order of their turns. No job in a lane has a number below its floor. */
  lanes: readonly { key: string; floor: number }[];
  /** The snapshot of the survey that the floors are true of. */
  seen: string;
  retryFor: number;
  limit: Limit;
  limitPerKey: Limit;
}

/** A job that was taken. A small one on its first attempt comes whole, and the rest must be read. */
export type Taken =
  | [id: string, bytes: number]
  | [
      id: string,
      bytes: number,
      number: number,
      key: string,
      createdAt: number,
      runAt: number,
      data: string | null,
      metadata: string | null,
      traceparent: string | null,
      tracestate: string | null,
    ];

/** What became of a lane: its first job now, how many it gave, and whether and until when its key is at a limit. */
export type LaneReport = [
  head: number | null,
  taken: number,
  isFull: boolean,
  opensAt: number | null,
];

export interface Claimed {
  now: number;
  jobs: Taken[];
  /** For as many of the lanes as were tried. */
  lanes: LaneReport[];
  /** Whether it ran out of bytes. */
  isCut: boolean;
  /** Whether the name is paused, or has all the jobs running that it may. */
  isFull: boolean;
  /** When the name's rate next lets one start, if it has been reached. */
  opensAt: number | null;
}

const CLAIM = statement(`
  select trysail.claim_jobs($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
         as claimed`);

// It begins no attempt: the new owner only decides what the last one's silence means.
const TAKE_OVER = `
  with found as (
    select *, sum(bytes) over (rows unbounded preceding) - bytes as before from (
      select ctid, ${BYTES} as bytes from trysail.jobs
      where name = $1::text and status in ('running', 'unknown')
        and wake_at between ${timestamp('$2')} and now()
        and coalesce(token::text || id, '') <> all ($3::text[])
      limit $4::integer
      for no key update skip locked
    ) expired
  )
  update trysail.jobs set token = $6::uuid, owner = $7::text, wake_at = now() + ${interval('$8')}
  from found
  where jobs.ctid = found.ctid and jobs.ctid = any (array(select ctid from found where before < $5::float8))
  returning id, bytes, ${milliseconds('now()')} as now`;

const heldRows = (lock = ''): string => `
  from unnest($2::text[]) as held (lease), lateral (
    select ctid from trysail.jobs
    where name = $1::text and id = substr(lease, 37) and token = left(lease, 36)::uuid
    limit 1 ${lock}
  ) job`;

// It waits for no lock, and so cannot deadlock with a batch of endings.
const RENEW = statement(`
  update trysail.jobs set wake_at = now() + ${interval('$3')}
  where ctid = any (array(select job.ctid ${heldRows('for no key update skip locked')}))`);

const STILL_HELD = statement(`select lease ${heldRows()}`);

const FIND_CLAIMED = `
  select id from trysail.jobs
  where name = $1::text and status = 'running' and wake_at is not null and token = $2::uuid`;

/** Names one claim on one job: the claim's token, which is a UUID, and then the job's id. */
export const leaseOf = (token: string, id: string): string => token + id;

/** Takes jobs from these lanes, as far as the limits allow, and counts an attempt at each. */
export async function claimJobs(db: Queryable, claim: LaneClaim): Promise<Claimed> {
  const { name, priority, lanes, seen, most, bytes, token, owner, leaseLength, retryFor } = claim;
  const limits = [claim.limit, claim.limitPerKey].flatMap(({ running, rate }) => [
    running,
    rate?.limit,
    rate?.per,
  ]);
  const where = [
    name,
    priority,
    lanes.map(({ key }) => key),
    lanes.map(({ floor }) => floor),
    seen,
  ];
  const terms = [most, bytes, token, owner, leaseLength, retryFor, claim.leasesFrom];
  const { rows } = await db.query<{ claimed: Claimed }>(CLAIM, [...where, ...terms, ...limits]);
  return (rows[0] as { claimed: Claimed }).claimed;
}

/** Takes the jobs whose lease has run out, but for those `held`, and those that are due to be verified. */
export async function takeOverJobs(
  db: Queryable,
  { name, leasesFrom, most, bytes, token, owner, leaseLength }: ClaimTerms,
  held: string[],
): Promise<{ id: string; bytes: number; now: number }[]> {
  const values = [name, leasesFrom, held, most, bytes, token, owner, leaseLength];
  return (await db.query<{ id: string; bytes: number; now: number }>(TAKE_OVER, values)).rows;
}

/** Has leases end `length` milliseconds from now. */
export async function renewLeases(
  db: Queryable,
  name: string,
  leases: Lease[],
  length: number,
): Promise<void> {
  await db.query(RENEW, [name, leases.map(({ id }) => id), length]);
}

/** Those of the leases that still hold their jobs. */
export async function readLeases(
  db: Queryable,
  name: string,
  leases: Lease[],
): Promise<Set<string>> {
  const { rows } = await db.query<{ lease: string }>(STILL_HELD, [
    name,
    leases.map(({ id }) => id),
  ]);
  return new Set(rows.map(({ lease }) => lease));
}

/** The ids of the jobs that a claim took, for when its reply was lost. */
export async function findClaimed(db: Queryable, name: string, token: string): Promise<string[]> {
  return (await db.query<{ id: string }>(FIND_CLAIMED, [name, token])).rows.map(({ id }) => id);
}
