import { randomUUID } from 'node:crypto';
import { DEEPEST } from '../../idempotency/canonical.js';
import type { StoredResponse } from '../../idempotency/store.js';
import { HEADER } from '../../wire/headers.js';
import { type Answer, problem } from '../../wire/problem.js';
import type { Captured } from '../middleware.js';

/** Why a request was answered without running its handler, and not with a replay. */
export type RejectionReason =
  'invalid' | 'reused' | 'in-flight' | 'unknown' | 'duplicate' | 'full' | 'store-failed';

const NOT_RUN = { headers: { [HEADER.outcome]: 'not-run', 'retry-after': '1' } };
/** Together, these two tell a client that no retry will ever learn more. */
const IN_DOUBT = { [HEADER.outcome]: 'unknown', [HEADER.shouldRetry]: 'false' };

/** The answers that say the same to everyone. */
export const REJECTIONS = {
  reused: problem(
    422,
    'IDEMPOTENCY_KEY_REUSED',
    'This idempotency key was used for a request with another method, address or body. Use a new key.',
  ),
  // A wait of zero leaves the pace to the client's own backoff, as most runs end within milliseconds.
  'in-flight': problem(
    409,
    'IDEMPOTENCY_KEY_IN_FLIGHT',
    'A request with this idempotency key is still running. Send this one again shortly to get its answer.',
    { headers: { [HEADER.outcome]: 'in-flight', 'retry-after': '0' } },
  ),
  unknown: problem(
    500,
    'IDEMPOTENCY_OUTCOME_UNKNOWN',
    'The outcome is unknown: the first request with this idempotency key failed and may have taken effect, so it was not run again. Find out whether it did before using a new key.',
    { headers: IN_DOUBT },
  ),
  full: problem(
    503,
    'IDEMPOTENCY_STORE_FULL',
    'There is no room for another idempotency key, so this request was not run. Try again later.',
    NOT_RUN,
  ),
  'store-failed': problem(
    503,
    'IDEMPOTENCY_STORE_UNAVAILABLE',
    'The store of idempotency keys did not answer, so this request was not run. Try again with the same key.',
    NOT_RUN,
  ),
} satisfies Partial<Record<RejectionReason, Answer>>;

/** Retries are not told to stop, as `recover` is asked again on each. */
export const STILL_UNSURE: Answer = problem(
  500,
  'IDEMPOTENCY_OUTCOME_UNKNOWN',
  'The outcome is not known yet: the first request with this idempotency key failed and may have taken effect, so it was not run again. Ask again later with the same key.',
  { headers: { [HEADER.outcome]: 'unknown' } },
);

export const KEY_NOT_FOUND = problem(
  400,
  'IDEMPOTENCY_KEY_MISSING',
  'This request lacks the id by which its repeats are told from new requests.',
);

export const KEY_MISSING = problem(
  400,
  'IDEMPOTENCY_KEY_MISSING',
  'This request needs an Idempotency-Key header. Send a new random value for each operation.',
);

export const SCOPE_MISSING = problem(
  400,
  'IDEMPOTENCY_SCOPE_MISSING',
  'An idempotency key belongs to a caller, and this request does not identify one.',
);

export const BODY_TOO_DEEP = problem(
  400,
  'IDEMPOTENCY_BODY_TOO_DEEP',
  `The body of a request with an idempotency key may be nested at most ${DEEPEST} levels deep.`,
);

export const COMMIT_FAILED = problem(
  503,
  'IDEMPOTENCY_COMMIT_FAILED',
  'The changes that this request made could not be confirmed. If it had an idempotency key, sending it again with that key is safe.',
  { headers: { [HEADER.outcome]: 'unknown' } },
);

export function keyInvalid(detail: string): Answer {
  return problem(400, 'IDEMPOTENCY_KEY_INVALID', detail);
}

export function bodyTooLarge(limit: number): Answer {
  const detail = `The body of a request with an idempotency key may have at most ${limit} bytes.`;
  return problem(413, 'IDEMPOTENCY_BODY_TOO_LARGE', detail, { fields: { limit } });
}

/** Confirming with a key means that a double click on the confirmation is harmless too. */
export function confirmDuplicate(): Answer {
  return problem(
    409,
    'DUPLICATE_REQUEST',
    'The same request arrived a moment ago. To do it a second time, send it with the value of confirmationKey in an Idempotency-Key header.',
    { fields: { confirmationKey: randomUUID() } },
  );
}

export function replayOf({ status, headers, body }: StoredResponse): Answer {
  return { status, headers: { ...headers, [HEADER.replayed]: 'true' }, body };
}

/** What is kept of a response. One with no body to keep must pass for neither a success nor a refusal. */
export function toKeep({ status, headers, body }: Captured): StoredResponse {
  if (body !== undefined) return { status, headers, body };
  return problem(
    500,
    'IDEMPOTENCY_RESPONSE_NOT_KEPT',
    `The first request with this idempotency key ran and answered ${status}, but its response was too long to keep.`,
    { headers: IN_DOUBT, fields: { originalStatus: status, location: headers.location } },
  );
}
