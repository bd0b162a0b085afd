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
