import { fieldOf } from '../thrown.js';
import type { Reader } from './report.js';

/** Its message for a connection that failed, to which it adds a count if it had resent. */
const FIRST_TRY_FAILED = 'An error occurred with our connection to Stripe.';

/**
 * stripe-node. It resends after a reset even with its retries off, and an answer does not show that.
 * Every copy of a POST has the same idempotency key, so one that is refused was not carried out before.
 */
export const readStripe: Reader = (error) => {
  if (!('rawType' in error && 'decline_code' in error)) return undefined;
  const status = fieldOf(error, 'statusCode');
  const alone = status === undefined && fieldOf(error, 'message') === FIRST_TRY_FAILED;
  return {
    status,
    headers: fieldOf(error, 'headers'),
    sharesKey: true,
    // Its errors do not show the method, and a write taken for a read is a second charge.
    isWrite: true,
    // It reports some rate limits as a 400.
    outcome: fieldOf(error, 'code') === 'rate_limit' ? 'not-run' : undefined,
    earlier: alone ? 'none' : 'possible',
    cause: fieldOf(error, 'detail'),
  };
};
