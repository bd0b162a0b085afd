import { headerOf } from './foreign-errors.js';
import { fieldOf } from './thrown.js';

/**
 * Whether the same call would only fail in the same way, however long it waited. The outcome may
 * still be unknown, as it is for an idempotency key in doubt.
 */
export function isRetryPointless(error: unknown): boolean {
  return (
    fieldOf(error, 'retryable') === false || headerOf(error, 'stripe-should-retry') === 'false'
  );
}
