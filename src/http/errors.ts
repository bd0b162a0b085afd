import { isRepeat } from '../core/doubt.js';
import { type ErrorDetails, type Outcome, TrysailError } from '../core/errors.js';
import { currentRequestDeadline } from '../core/request-deadline.js';
import { noteLocal } from '../core/retry-advice.js';
import { messageOf } from '../core/thrown.js';
import { HEADER } from '../wire/headers.js';
import type { ResponseHeaders } from './types.js';

/** What a request's error carries beside its message. */
export interface RequestErrorDetails extends ErrorDetails {
  /** False where the same request would only fail in the same way. Default: true. */
  retryable?: boolean;
}

/** A request failed. `code` says how, and `outcome` whether the server may have acted on it. */
export class RequestError extends TrysailError {
  override name = 'RequestError';
  /** False where another attempt cannot help, whatever the outcome. */
  retryable: boolean;

  constructor(message: string, details: RequestErrorDetails) {
    super(message, details);
    this.retryable = details.retryable ?? true;
  }
}

/** The server answered with a status outside 200 to 299. `code` is `'HTTP_STATUS'`. */
export class HttpError extends RequestError {
  override name = 'HttpError';
  readonly status: number;
  // Private, because loggers print an error's own fields, and these may hold cookies or echo a key.
  readonly #headers: ResponseHeaders;
  readonly #data: unknown;

  constructor(
    message: string,
    details: Omit<RequestErrorDetails, 'code'>,
    response: { status: number; headers: ResponseHeaders; data: unknown },
  ) {
    super(message, { ...details, code: 'HTTP_STATUS' });
    this.status = response.status;
    this.#headers = { ...response.headers };
    this.#data = response.data;
    // Express and Fastify copy an uncaught error's headers onto their own response, where these
    // two would vouch for work that they know nothing about.
    for (const name of [HEADER.outcome, HEADER.replayed]) {
      if (name in this.#headers) Object.defineProperty(this.#headers, name, { enumerable: false });
    }
  }

  /** The response's headers, by lower-case name. */
  get headers(): ResponseHeaders {
    return this.#headers;
  }

  /** The body as parsed JSON or text, or `undefined` if it could not be read. */
  get data(): unknown {
    return this.#data;
  }
}

/** The server acted on the request, but its answer cannot be used, and would be the same again. */
export function unusableResponse(code: string, message: string, cause?: unknown): RequestError {
  return new RequestError(message, { code, outcome: 'unknown', retryable: false, cause });
}

export function tooLarge(label: string, limit: number): RequestError {
  return unusableResponse(
    'RESPONSE_TOO_LARGE',
    `The response to ${label} is larger than ${limit} bytes. Raise maxResponseSize if that is expected.`,
  );
}

/** The request's own body could not be read, which is no fault of the server's. */
export function bodyFailed(label: string, outcome: Outcome, cause: unknown): RequestError {
  const effect = outcome === 'not-run' ? 'it was not sent' : 'it may have run in part';
  const message = `The body of ${label} could not be read, so ${effect}: ${messageOf(cause)}`;
  return noteLocal(new RequestError(message, { code: 'BODY_FAILED', outcome, cause }));
}

/** The outcome of a call that fails before it reaches its policy, which would otherwise see to this. */
export function outcomeOfUnsent(): Outcome {
  return isRepeat(currentRequestDeadline()) ? 'unknown' : 'not-run';
}
