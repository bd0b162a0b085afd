import { fieldOf } from '../thrown.js';
import type { Reader } from './report.js';

/** A `Response` of `fetch`, thrown as it is or as an error's `response`. Its request is out of sight. */
export const readResponse: Reader = (error) => {
  const response = [error, fieldOf(error, 'response')].find(isResponse);
  if (!response) return undefined;
  const { status, headers, redirected } = response;
  return { status, headers, sharesKey: true, earlier: redirected ? 'redirected' : 'none' };
};

/** By its tag, as it may come from another copy of undici than Node's own. */
export function isResponse(value: unknown): value is Response {
  return fieldOf(value, Symbol.toStringTag) === 'Response';
}
