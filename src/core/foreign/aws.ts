import type { Outcome } from '../errors.js';
import { fieldOf, textOf } from '../thrown.js';
import type { Reader } from './report.js';

/** An error's `name` is the service's own code, which the SDK sets as text. Most come with a 400. */
const THROTTLED =
  /Throttl|^(?:BandwidthLimitExceeded|LimitExceededException|PriorRequestNotComplete|ProvisionedThroughputExceededException|RequestLimitExceeded|TooManyRequestsException)$/;
/** The request was cut short, or met another that is still running. */
const UNSETTLED =
  /^(?:RequestTimeout(?:Exception)?|TransactionInProgressException|OperationAborted|ConditionalRequestConflict)$/;
/** It did nothing, for a reason that passes. */
const PASSING =
  /^(?:TransactionConflictException|ReplicatedWriteConflictException|RequestTimeTooSkewed|RequestExpired|ExpiredToken(?:Exception)?)$/;
/** The same among the reasons for which DynamoDB cancels a transaction. */
const PASSING_REASON =
  /^(?:None|TransactionConflict|ThrottlingError|ProvisionedThroughputExceeded)$/;

/** Version 3 of the AWS SDK. It counts its attempts. */
export const readAws: Reader = (error) => {
  const metadata = fieldOf(error, '$metadata');
  if (typeof metadata !== 'object' || metadata === null) return undefined;
  const status = fieldOf(metadata, 'httpStatusCode');
  // It leaves the count out for a streamed body, which it sends only once.
  const attempts = fieldOf(metadata, 'attempts') ?? 1;
  return {
    status,
    headers: fieldOf(error, '$response', 'headers'),
    outcome: Number(status) < 500 ? outcomeOfCode(error) : undefined,
    // Its 409 often means that an operation on the same resource is still running.
    sharesKey: true,
    earlier: attempts === 1 ? 'none' : 'resent',
  };
};

function outcomeOfCode(error: object): Outcome | undefined {
  const name = textOf(error, 'name') ?? '';
  if (UNSETTLED.test(name)) return 'unknown';
  if (THROTTLED.test(name) || PASSING.test(name)) return 'not-run';
  if (fieldOf(error, '$metadata', 'clockSkewCorrected') === true) return 'not-run';
  const reasons = fieldOf(error, 'CancellationReasons');
  if (Array.isArray(reasons) && reasons.length > 0) {
    const passes = reasons.every((reason) => PASSING_REASON.test(textOf(reason, 'Code') ?? ''));
    return passes ? 'not-run' : undefined;
  }
  // The service's model says that a retry may help, but not whether this request had an effect.
  return fieldOf(error, '$retryable') === undefined ? undefined : 'unknown';
}
