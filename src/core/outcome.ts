import { type Outcome, Refusal, RejectedError, TrysailError, UsageError } from './errors.js';
import { neverConnected } from './foreign/net.js';
import { answerIn, reportOf } from './foreign-errors.js';
import { restate } from './restate.js';
import { causesOf, fieldOf } from './thrown.js';

export { outcomeOfStatus } from './answer.js';

/** Says what an action's error means. `undefined` leaves the decision to the default. */
export type Classify = (error: unknown) => Outcome | undefined;

/** Users' errors come back untouched, so their outcomes are kept beside them. */
const noted = new WeakMap<object, Outcome>();
const noneRan = new WeakSet<object>();

const DOUBT: Record<Outcome, number> = { 'not-run': 0, refused: 1, unknown: 2 };

/** What is known about the call that threw this error. Anything unrecognised is `'unknown'`. */
export function outcomeOf(error: unknown): Outcome {
  return recorded(error) ?? outcomeOfForeign(error);
}

/** The default meaning of an action's error: never `'not-run'`, as it may have done something first. */
export function outcomeOfAction(error: unknown): Outcome {
  return outcomeOf(error) === 'refused' ? 'refused' : 'unknown';
}

/**
 * A `classify` for an action that makes exactly one request and does nothing else: a refused
 * connection, a failed DNS look-up, a 429 or a Trysail rejection then means that it did not run,
 * unless the error comes from a client that may have sent another request first.
 */
export const singleRequest: Classify = (error) => {
  if (isOurs(error)) return error.outcome;
  if (noted.get(error as object) === 'unknown') return 'unknown';
  return didNotRun(error) ? 'not-run' : undefined;
};

/** `client.fetch` calls this with a failure if it saw every request of an SDK's call, and none ran. */
export function noteNoneRan(error: object): void {
  noneRan.add(error);
}

/** Errors that users make too, and may keep in a constant to throw from any number of calls. */
function isReusable(error: unknown): error is TrysailError {
  return (
    isOurs(error) &&
    (error instanceof RejectedError || error instanceof Refusal || error instanceof UsageError)
  );
}

/** The error to hand to a caller whose call ended so: `outcomeOf` then gives this outcome. */
export function withOutcome(error: unknown, outcome: Outcome): unknown {
  if (isReusable(error)) return error.outcome === outcome ? error : restate(error, outcome);
  noteOutcome(error, outcome);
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
  if (isOurs(error)) Reflect.set(error, 'outcome', outcome);
}

/** `isInstance` for one class, which is several times quicker. Every failure passes here more than once. */
export function isOurs(error: unknown): error is TrysailError {
  try {
    return error instanceof TrysailError;
  } catch {
    return false;
  }
}

function recorded(error: unknown): Outcome | undefined {
  return isOurs(error) ? error.outcome : noted.get(error as object);
}

function outcomeOfForeign(error: unknown): Outcome {
  if (reportOf(error) === undefined) return 'unknown';
  if (answerIn(error)?.outcome === 'refused') return 'refused';
  return wrapsNoneRan(error) ? 'not-run' : 'unknown';
}

function wrapsNoneRan(error: unknown): boolean {
  const report = reportOf(error);
  if (report === undefined) return false;
  const cause = report.cause ?? fieldOf(error, 'cause');
  return noneRan.has(cause as object) && recorded(cause) === 'not-run';
}

/** Looks through wrappers for the evidence. The outermost error that knows anything decides. */
function didNotRun(error: unknown): boolean {
  const chain = [...causesOf(error), ...causesOf(reportOf(error)?.cause)];
  for (const link of chain) {
    if (isOurs(link)) return link.outcome === 'not-run';
    if (noted.get(link as object) === 'unknown') return false;
    const answer = answerIn(link);
    if (answer) return answer.outcome === 'not-run';
    if ((reportOf(link)?.earlier ?? 'none') !== 'none') return wrapsNoneRan(link);
    if (neverConnected(link)) return true;
  }
  return false;
}
