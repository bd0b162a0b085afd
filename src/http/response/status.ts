import { STATUS_CODES } from 'node:http';
import type { Outcome } from '../../core/errors.js';
import { outcomeOfStatus } from '../../core/outcome.js';
import { parseRetryAfter } from '../../core/retry-after.js';
import { HEADER, readFlag, readOutcomeMark } from '../../wire/headers.js';
import { HttpError } from '../errors.js';
import type { Answer } from '../transport/exchange.js';
import type { Hop } from '../transport/redirect.js';
import { readErrorData } from './data.js';

/** What else bears on the meaning of an error status. */
export interface Circumstances {
  hop: Hop;
  label: string;
  /** Whether the request carried an idempotency key. */
  keyed: boolean;
  attempt: number;
  wallTime: number;
}

/** Statuses that describe the server's abilities, which a moment's wait does not change. */
const PERMANENT = new Set([501, 505]);

const MEANING: Record<Outcome, string> = {
  'not-run': 'It did not run, so it can be sent again.',
  refused: "The server's reason is in error.data.",
  unknown: "It may have run. The server's answer is in error.data.",
};

/** The error for an answer outside 200 to 299. */
export function statusError(answer: Answer, circumstances: Circumstances): HttpError {
  const { status, headers } = answer;
  const outcome = allowForRedirects(outcomeOfAnswer(answer, circumstances), circumstances.hop);
  const retryAfter = parseRetryAfter(headers['retry-after'], circumstances.wallTime, headers.date);
  // A stored answer would only be replayed again.
  const retryable = status >= 400 && !PERMANENT.has(status) && !isReplay(answer);
  const named = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
  return new HttpError(
    `${circumstances.label} answered ${named}. ${MEANING[outcome]}`,
    { outcome, retryAfter, retryable, cause: answer.bodyError },
    { status, headers, data: readErrorData(answer) },
  );
}

/** Whether this is the answer that the server stored for the request's key. */
export function isReplay(answer: Answer): boolean {
  return readFlag(answer.headers[HEADER.replayed]) === true;
}

function outcomeOfAnswer(answer: Answer, circumstances: Circumstances): Outcome {
  const mark = readOutcomeMark(answer.headers[HEADER.outcome]);
  if (mark !== undefined) return mark === 'not-run' ? mark : 'unknown';
  if (answer.status === 304) return 'refused';
  if (
    answer.status === 409 &&
    circumstances.keyed &&
    mayBeInFlight(answer, circumstances.attempt)
  ) {
    return 'unknown';
  }
  return outcomeOfStatus(answer.status);
}

/** Other servers do not mark a key in flight, so any sign of one is taken for it. */
function mayBeInFlight(answer: Answer, attempt: number): boolean {
  if (isReplay(answer)) return false;
  return (
    attempt > 1 ||
    answer.headers['retry-after'] !== undefined ||
    /idempoten/i.test((answer.body as Buffer).toString('latin1'))
  );
}

/** An answer speaks only for its own hop, and an earlier one may have done the work. */
function allowForRedirects(outcome: Outcome, hop: Hop): Outcome {
  return hop.processed || (hop.redirects > 0 && outcome === 'not-run') ? 'unknown' : outcome;
}
