import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import type { Fields } from '../types.js';

/** Writes a query or a form. A list repeats its name; `undefined` and `null` are left out. */
export function encodeFields(fields: Fields, option: string): string {
  if (fields instanceof URLSearchParams) return fields.toString();
  if (typeof fields !== 'object' || fields === null || Symbol.iterator in fields) {
    throw new UsageError(`${option} must be a plain object or a URLSearchParams.`);
  }
  let encoded = '';
  for (const [name, given] of Object.entries(fields)) {
    for (const value of Array.isArray(given) ? given : [given]) {
      if (value === undefined || value === null) continue;
      encoded += `${encoded && '&'}${encode(name, name, option)}=${encode(value, name, option)}`;
    }
  }
  return encoded;
}

function encode(value: unknown, name: string, option: string): string {
  // Text cut in the middle of an emoji would make encodeURIComponent throw.
  if (typeof value === 'string') return encodeURIComponent(value.replace(/\p{Cs}/gu, '\ufffd'));
  if (typeof value === 'boolean' || typeof value === 'bigint' || Number.isFinite(value)) {
    return encodeURIComponent(String(value));
  }
  if (value instanceof Date && !Number.isNaN(value.getTime())) {
    return encodeURIComponent(value.toISOString());
  }
  throw new UsageError(
    `${option} ${show(name)} must be text, a number, a boolean, a date or a list of those, not ${show(value)}.`,
  );
}
