import type { Outcome } from './errors.js';

/** What may have come before the request that was answered, within the same call. */
export type Earlier =
  /** Nothing: it was the only request. */
  | 'none'
  /** Perhaps other requests, which a refusal of this one would have stopped too. */
  | 'possible'
  /** A copy that may have done the work, and so be the very reason for a refusal. */
  | 'resent'
  /** A request that may have done the work before it pointed here. */
  | 'redirected';

/** An error status and its circumstances, from our own client or from another library. */
export interface ErrorAnswer {
  status: number;
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  /** The start of the body, or nothing if it cannot be read. */
  text(): string;
  earlier: Earlier;
  /** Whether another request with the same idempotency key may still be running. */
  sharesKey?: boolean | undefined;
  /** What the service's own error code says of this one request, where the status would mislead. */
  outcome?: Outcome | undefined;
}

/** What an answer means. */
export interface Meaning {
  /** For all of the call's requests together. */
  outcome: Outcome;
  /** Whether the same call would get the same answer, however long it waited. */
  pointless: boolean;
  /** Whether a service in good health answers so. */
  healthy: boolean;
  /** Whether the service asks for fewer calls. */
  throttled: boolean;
}

/** Sent to the wrong server, sent too early, and sent too often. */
const TURNED_AWAY = new Set([421, 425, 429]);
/** These report a request that was cut short, not one that was turned down. */
const CUT_SHORT = new Set([408, 499]);
/** These describe the server's abilities, which a wait does not change. */
const PERMANENT = new Set([501, 505]);
const KEY_IN_USE = /idempotency.key.in.(?:use|flight)/i;

/** What an HTTP error status means for one request, before any header is considered. */
export function outcomeOfStatus(status: number): Outcome {
  if (TURNED_AWAY.has(status)) return 'not-run';
  return status >= 400 && status < 500 && !CUT_SHORT.has(status) ? 'refused' : 'unknown';
}

/** The one place that decides what an error status means. */
export function meaningOf(answer: ErrorAnswer): Meaning {
  const { status, earlier } = answer;
  const own = outcomeOfRequest(answer);
  const inDoubt = isKeyInDoubt(answer);
  const speaksForAll = earlier === 'none' || (earlier === 'possible' && own === 'refused');
  return {
    outcome: speaksForAll ? own : 'unknown',
    pointless:
      // A server that can still find out leaves this header off.
      (inDoubt && answer.header('x-should-retry') === 'false') ||
      isReplay(answer) ||
      PERMANENT.has(status) ||
      (own === 'refused' && earlier === 'resent') ||
      // On a 500 it means that the failure is stored under the key. Elsewhere it means "not now".
      (status === 500 && answer.header('stripe-should-retry') === 'false'),
    healthy: inDoubt || own === 'refused' || outcomeOfStatus(status) !== 'unknown',
    throttled: status === 429 || (own === 'not-run' && outcomeOfStatus(status) === 'refused'),
  };
}

/** Whether this is the answer that the server stored for the request's key. */
export function isReplay(answer: ErrorAnswer): boolean {
  return answer.header('idempotent-replayed')?.toLowerCase() === 'true';
}

/** Whether a Trysail server says that the key's first run may have taken effect, and so did not run it again. */
export function isKeyInDoubt(answer: ErrorAnswer): boolean {
  if (answer.status !== 500 || markOf(answer) !== 'unknown') return false;
  return (
    answer.header('x-should-retry') === 'false' ||
    answer.text().includes('IDEMPOTENCY_OUTCOME_UNKNOWN')
  );
}

function outcomeOfRequest(answer: ErrorAnswer): Outcome {
  const mark = markOf(answer);
  if (mark !== undefined) return mark === 'not-run' ? mark : 'unknown';
  if (answer.outcome !== undefined) return answer.outcome;
  if (answer.status === 304) return 'refused';
  const outcome = outcomeOfStatus(answer.status);
  if (outcome !== 'refused' || isReplay(answer)) return outcome;
  if (answer.status !== 409) return invitesRetry(answer) ? 'not-run' : outcome;
  // Other servers do not mark a key in flight, so any sign of one is taken for it.
  const inFlight = answer.sharesKey || invitesRetry(answer) || KEY_IN_USE.test(answer.text());
  return inFlight ? 'unknown' : outcome;
}

function markOf(answer: ErrorAnswer): string | undefined {
  return answer.header('x-request-outcome')?.toLowerCase();
}

/** A "no" that says when or whether to come back is a "not now". */
function invitesRetry(answer: ErrorAnswer): boolean {
  return (
    answer.header('retry-after') !== undefined ||
    answer.header('stripe-should-retry') === 'true' ||
    answer.header('x-should-retry') === 'true' ||
    // GitHub's rate limit.
    (answer.status === 403 && answer.header('x-ratelimit-remaining') === '0')
  );
}
