import { Refusal, RejectedError, TimeoutError } from '../core/errors.js';
import { isInstance, messageOf } from '../core/thrown.js';
import { showsDoubtfulWrite } from '../core/writes.js';
import { type Answer, problem } from '../wire/problem.js';

// Only a refusal's message is written for the client. The others name hosts, policies and settings.
const PARTLY = 'Part of this request may have been carried out.';

const REFUSED_IN_DOUBT = problem(
  500,
  'REFUSED_IN_DOUBT',
  `A call made for this request was refused, but an earlier attempt at it may have run. ${PARTLY}`,
);

const TIMED_OUT = problem(504, 'TIMED_OUT', `The work did not finish in time. ${PARTLY}`);

/** Whether this is a "no" that came after an attempt which may have had its effect. */
export function isRefusalInDoubt(error: unknown): boolean {
  return isInstance(error, Refusal) && (error.outcome === 'unknown' || showsDoubtfulWrite(error));
}

/**
 * What is sent in place of the framework's 500, when no error handler has answered for an error of
 * ours. None is marked as not run, whatever the error says: the handler that let it out did run.
 */
export function defaultAnswer(error: unknown): Answer | undefined {
  if (isRefusalInDoubt(error)) return REFUSED_IN_DOUBT;
  if (isInstance(error, Refusal)) return problem(422, error.code, messageOf(error));
  if (isInstance(error, TimeoutError)) return TIMED_OUT;
  if (!isInstance(error, RejectedError)) return undefined;
  const wait = Math.ceil((error.retryAfter ?? 0) / 1000);
  return problem(
    503,
    'UNAVAILABLE',
    `Something that this service needs is unavailable. ${PARTLY}`,
    {
      headers: Number.isSafeInteger(wait) && wait > 0 ? { 'retry-after': `${wait}` } : {},
    },
  );
}
