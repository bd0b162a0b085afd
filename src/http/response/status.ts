import { STATUS_CODES } from 'node:http';
import { type ErrorAnswer, isKeyInDoubt, isReplay, meaningOf } from '../../core/answer.js';
import type { Outcome } from '../../core/errors.js';
import { headerIn } from '../../core/foreign/report.js';
import { parseRetryAfter } from '../../core/retry-after.js';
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
  /** Whether it is known to have been sent before. */
  repeated: boolean;
  wallTime: number;
}

const ADVICE: Record<Outcome, string> = {
  'not-run': 'It did not run, so it can be sent again.',
  refused: "The server's reason is in error.data.",
  unknown: "It may have run. The server's answer is in error.data.",
};
const KEY_IN_DOUBT =
  'Its idempotency key is in doubt: the first request with that key may have taken effect, so the server did not run it again. Find out whether it did.';

/** The error for an answer outside 200 to 299. */
export function statusError(answer: Answer, circumstances: Circumstances): HttpError {
  const { status, headers } = answer;
  const read = readAnswer(answer, circumstances);
  const { outcome, pointless } = meaningOf(read);
  const retryAfter = parseRetryAfter(headers['retry-after'], circumstances.wallTime, headers.date);
  const named = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
  const advice = isKeyInDoubt(read) && !isReplay(read) ? KEY_IN_DOUBT : ADVICE[outcome];
  return new HttpError(
    `${circumstances.label} answered ${named}. ${advice}`,
    { outcome, retryAfter, retryable: status >= 400 && !pointless, cause: answer.bodyError },
    { status, headers, data: readErrorData(answer) },
  );
}

function readAnswer(answer: Answer, { hop, keyed, repeated }: Circumstances): ErrorAnswer {
  const { status } = answer;
  const text = (): string => (answer.body as Buffer).toString('latin1');
  const afterRedirect = hop.processed ? 'redirected' : 'possible';
  return {
    status,
    header: (name) => headerIn(answer.headers, name),
    text,
    earlier: hop.redirects === 0 ? 'none' : afterRedirect,
    sharesKey: keyed && status === 409 && (repeated || /idempoten/i.test(text())),
  };
}
