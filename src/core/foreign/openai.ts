import { fieldOf } from '../thrown.js';
import { ifResendsUnseen, millisecondsIn, type Reader } from './report.js';

/** OpenAI's SDK. It retries unless told not to, and its errors do not say whether it did. */
export const readOpenAi: Reader = (error) => {
  if (!('requestID' in error && 'error' in error && 'param' in error)) return undefined;
  const status = fieldOf(error, 'status');
  const headers = fieldOf(error, 'headers');
  return {
    status,
    headers,
    // Its 409 is a lock that is held, perhaps by an earlier copy.
    sharesKey: true,
    retryAfter: millisecondsIn(headers, 'retry-after-ms'),
    earlier: ifResendsUnseen(status),
  };
};
