import { type Outcome, Refusal, RejectedError, TrysailError, UsageError } from './errors.js';
import { headerOf, statusOf } from './foreign-errors.js';
import { restate } from './restate.js';
import { isInstance } from './thrown.js';

/** Says what an action's error means. `undefined` leaves the decision to the default. */
export type Classify = (error: unknown) => Outcome | undefined;

/** Users' errors come back untouched, so their outcomes are kept beside them. */
const noted = new WeakMap<object, Outcome>();

const DOUBT: Record<Outcome, number> = { 'not-run': 0, refused: 1, unknown: 2 };

/** Failures to find or reach the server, which come before any byte of the request is sent. */
const NEVER_CONNECTED = new Set<unknown>([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
]);
const DEEPEST_CAUSE = 4;

/** What is known about the call that threw this error. Anything unrecognised is `'unknown'`. */
export function outcomeOf(error: unknown): Outcome {
  if (isInstance(error, TrysailError)) return error.outcome;
  const outcome = noted.get(error as object) ?? outcomeOfAnswer(error);
  return outcome ?? 'unknown';
}

/** What an HTTP error status means for one request, before any header is considered. */
export function outcomeOfStatus(status: number): Outcome {
  if (status === 429) return 'not-run';
  // 408 and 499 report a request that was cut short, not one that was turned down.
  return status >= 400 && status < 500 && status !== 408 && status !== 499 ? 'refused' : 'unknown';
}

/** The default meaning of an action's error: never `'not-run'`, as it may have done something first. */
export function outcomeOfAction(error: unknown): Outcome {
  return outcomeOf(error) === 'refused' ? 'refused' : 'unknown';
}

/**
 * A `classify` for an action that makes exactly one request and does nothing else: a refused
 * connection, a failed DNS look-up, a 429 or a Trysail rejection then means that it did not run.
 */
export const singleRequest: Classify = (error) => {
  if (isInstance(error, TrysailError)) return error.outcome;
  if (noted.get(error as object) === 'unknown') return 'unknown';
  return statusOf(error) === 429 || neverConnected(error, 0) ? 'not-run' : undefined;
};

/** Errors that users make too, and may keep in a constant to throw from any number of calls. */
const REUSABLE = [Refusal, RejectedError, UsageError];

/** The error to hand to a caller whose call ended so: `outcomeOf` then gives this outcome. */
export function withOutcome(error: unknown, outcome: Outcome): unknown {
  if (!REUSABLE.some((Class) => isInstance(error, Class))) noteOutcome(error, outcome);
  else if ((error as TrysailError).outcome !== outcome)
    return restate(error as TrysailError, outcome);
  return error;
}

/**
 * Records a call's outcome for `outcomeOf`. One error can end many calls, as an abort reason does,
 * so a record only ever moves toward doubt.
 */
export function noteOutcome(error: unknown, outcome: Outcome): void {
  if (typeof error !== 'object' || error === null) return;
  const before = noted.get(error);
  if (before !== undefined && DOUBT[before] >= DOUBT[outcome]) return;
  noted.set(error, outcome);
  if (isInstance(error, TrysailError)) Reflect.set(error, 'outcome', outcome);
}

export function isOutcome(value: unknown): value is Outcome {
  return typeof value === 'string' && Object.hasOwn(DOUBT, value);
}

function outcomeOfAnswer(error: unknown): Outcome | undefined {
  const status = statusOf(error);
  if (status === undefined || outcomeOfStatus(status) !== 'refused') return undefined;
  return status === 409 && isKeyInFlight(error) ? undefined : 'refused';
}

/** A 409 that invites another try is about a first run still in progress, not a "no". */
function isKeyInFlight(error: unknown): boolean {
  return (
    (error as { code?: unknown }).code === 'idempotency_key_in_use' ||
    headerOf(error, 'retry-after') !== undefined ||
    headerOf(error, 'stripe-should-retry') === 'true'
  );
}

function neverConnected(error: unknown, depth: number): boolean {
  if (typeof error !== 'object' || error === null || depth > DEEPEST_CAUSE) return false;
  const { code, cause } = error as { code?: unknown; cause?: unknown };
  return NEVER_CONNECTED.has(code) || neverConnected(cause, depth + 1);
}
