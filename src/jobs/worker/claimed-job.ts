import type { Claim } from '../../background/lease-store.js';
import { leaseOf, type Taken } from '../store/claims.js';
import type { StoredJob } from '../store/jobs.js';

/** What the jobs of one claim have in common. */
interface Batch {
  token: string;
  /** The database's time at the claim, and the worker's clock just before it. */
  claimedAt: number;
  sentAt: number;
  /** Whether they were taken over, and so no attempt has been counted for this worker to make. */
  isTakeover: boolean;
}

/** A job that this worker has a lease on. */
export interface ClaimedJob extends Claim {
  /** Its size as stored, and once it is loaded, its weight in memory. */
  bytes: number;
  jobId: string;
  batch: Batch;
  row: StoredJob | undefined;
}

export type LoadedJob = ClaimedJob & { row: StoredJob };

/** `known` has what the claim's reply leaves out of the jobs that come whole. */
export function toClaimed(
  taken: Taken,
  batch: Batch,
  known?: { priority: number; retryUntil: number },
): ClaimedJob {
  const lease = leaseOf(batch.token, taken[0]);
  const job: ClaimedJob = {
    id: lease,
    token: lease,
    jobId: taken[0],
    bytes: taken[1],
    batch,
    row: undefined,
  };
  if (taken.length === 2 || !known) return job;
  const [id, , number, key, createdAt, runAt, data, metadata, traceparent, tracestate] = taken;
  job.row = {
    id,
    number,
    key,
    priority: known.priority,
    createdAt,
    runAt,
    status: 'running',
    attempts: 1,
    retryUntil: known.retryUntil,
    data: data ?? undefined,
    metadata: metadata ?? undefined,
    traceparent: traceparent ?? undefined,
    tracestate: tracestate ?? undefined,
  };
  return job;
}
