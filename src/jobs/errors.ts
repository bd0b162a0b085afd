import { type ErrorDetails, TrysailError } from '../core/errors.js';
import { show } from '../core/show.js';

/** Reports on one job, such as `'JOB_FAILED'`, `'JOB_UNKNOWN'`, `'JOB_CANCELLED'` or `'JOB_NOT_FOUND'`. */
export class JobError extends TrysailError {
  override name = 'JobError';
  readonly jobId: string;

  constructor(jobId: string, what: string, details: ErrorDetails) {
    super(`Job ${show(jobId)} ${what}`, details);
    this.jobId = jobId;
  }
}

/** An error that says "I did not run" would mislead, as the whole account of a job that may have. */
export function explainDoubt(id: string, error: unknown): JobError {
  const what =
    'may have had an effect before a request of its own failed to run. If its handler makes that one request and does nothing else, give the worker classify: singleRequest, and such a job is retried.';
  return new JobError(id, what, { code: 'JOB_IN_DOUBT', outcome: 'unknown', cause: error });
}
