import {
  afterFailure,
  type FailedAttempt,
  INTERRUPTED,
  mayResume,
} from '../../background/attempts.js';
import type { Outcome } from '../../core/errors.js';
import { readJson } from '../../core/json.js';
import type { StoredError } from '../../core/stored-error.js';
import type { Ending } from '../store/endings.js';
import type { StoredJob } from '../store/jobs.js';
import type { WorkerSettings } from './options.js';

/** How an attempt failed. */
export interface Failure extends FailedAttempt {
  error: StoredError;
  /** Whether its worker never reported on it. */
  isInterrupted?: boolean | undefined;
}

type Rules = Pick<WorkerSettings, 'attempts' | 'backoff' | 'idempotent' | 'verify'>;

/** The failure of a job that was taken over, or is to be verified again. */
export function failureOnRecord(job: StoredJob, isTransaction: boolean): Failure {
  const error = (job.status === 'unknown' && readJson<StoredError>(job.error)) || INTERRUPTED;
  const outcome: Outcome = isTransaction ? 'not-run' : 'unknown';
  return { outcome, error, isInterrupted: error.code === INTERRUPTED.code };
}

/** The failure that left a waiting job in doubt, under a worker that was then free to repeat it. */
export function earlierDoubt(job: StoredJob): Failure {
  const message = 'An earlier attempt may have run, and this worker has idempotent: false.';
  const error = {
    name: 'JobError',
    code: 'JOB_IN_DOUBT',
    message,
    cause: readJson<StoredError>(job.error),
  };
  return { outcome: 'unknown', error, isInterrupted: true };
}

/** What becomes of a job after a failure: another attempt, the end, or a wait in doubt. Times are the database's. */
export function decide(job: StoredJob, failure: Failure, rules: Rules, now: number): Ending {
  const { error } = failure;
  if (rules.idempotent === false && failure.outcome === 'unknown') {
    return { status: 'unknown', outcome: 'unknown', error, delay: untilVerify(job, rules, now) };
  }
  // A job holds nothing while it waits, so a wait that is asked for in time is obeyed, however long.
  const isAskedToWait = Boolean(failure.retryAfter) && now < (job.retryUntil ?? 0);
  const record = isAskedToWait ? { ...job, retryUntil: Infinity } : job;
  const { outcome, retryAt } = afterFailure(record, failure, rules, now);
  const goesOn = failure.isInterrupted ? mayResume(job, rules, now) : retryAt !== undefined;
  if (!goesOn) return { status: 'failed', outcome, error };
  // Even after a crash there is a backoff, whose jitter parts the bystanders from the job that caused it.
  const delay = retryAt === undefined ? rules.backoff(job.attempts) : retryAt - now;
  return { status: 'waiting', outcome, error, delay };
}

/** `verify` is asked less and less often, for as long as the job would have been retried. */
function untilVerify(job: StoredJob, { verify, backoff }: Rules, now: number): number | undefined {
  const { finishedAt = now, retryUntil = 0 } = job;
  const delay = Math.max(backoff(job.attempts), (now - finishedAt) / 2);
  return verify && now + delay < retryUntil ? delay : undefined;
}
