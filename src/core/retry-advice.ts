import { answerIn, headerOf, reportOf } from './foreign-errors.js';
import { fieldOf } from './thrown.js';

const spentBodies = new WeakSet<object>();
const pointless = new WeakSet<object>();
const localFailures = new WeakSet<object>();

/**
 * Whether the same call would only fail in the same way, however long it waited. The outcome may
 * still be unknown, as it is for an idempotency key in doubt.
 */
export function isRetryPointless(error: unknown): boolean {
  if (fieldOf(error, 'retryable') === false && !spentBodies.has(error as object)) return true;
  return pointless.has(error as object) || answerIn(error)?.pointless === true;
}

/** Records that a failure is final, whatever its outcome. */
export function notePointless(error: unknown): void {
  if (Object(error) === error) pointless.add(error as object);
}

/** What an error itself says against retrying this call now, if anything. */
export function objectionIn(error: unknown): 'not-retryable' | 'retried-elsewhere' | undefined {
  if (fieldOf(error, 'retryable') === false || pointless.has(error as object))
    return 'not-retryable';
  if (reportOf(error) === undefined) return undefined;
  if (answerIn(error)?.pointless) return 'not-retryable';
  const saysNo = (name: string): boolean => headerOf(error, name) === 'false';
  return saysNo('x-should-retry') || saysNo('stripe-should-retry')
    ? 'retried-elsewhere'
    : undefined;
}

/** Whether an error is no sign of a failing service: a rate limit, a key in flight, a fault of our own. */
export function isBlameless(error: unknown): boolean {
  return localFailures.has(error as object) || answerIn(error)?.healthy === true;
}

/** Ends a call's retries because its stream is used up. A new call, with a new stream, may succeed. */
export function noteSpentBody(error: { retryable: boolean }): void {
  if (error.retryable) spentBodies.add(error);
  error.retryable = false;
}

/** Records that an error began in this process, though the request had started. */
export function noteLocal<Failure extends object>(error: Failure): Failure {
  localFailures.add(error);
  return error;
}
