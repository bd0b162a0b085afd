import { fieldOf } from '../thrown.js';

/** Failures to find or reach the server, which come before any byte of the request is sent. */
const NEVER_CONNECTED = new Set<unknown>([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
]);

/** Whether this error of `node:net`, `node:dns` or undici came before there was a connection. */
export function neverConnected(error: unknown): boolean {
  // Node reports a host with several addresses as one error that lists a failure for each.
  const each = fieldOf(error, 'errors');
  try {
    return Array.isArray(each) && each.length > 0 ? each.every(whileDialing) : whileDialing(error);
  } catch {
    return false;
  }
}

/** Other codes, such as ETIMEDOUT, can also end a connection that was made. */
function whileDialing(error: unknown): boolean {
  return NEVER_CONNECTED.has(fieldOf(error, 'code')) || fieldOf(error, 'syscall') === 'connect';
}
