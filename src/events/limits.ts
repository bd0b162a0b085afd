import { type Rule, rule } from '../core/options.js';
import { isStorable } from '../database/sql.js';

/** The longest key, id, source or type, in bytes of UTF-8. Two fit in one index entry. */
export const MAX_KEY_BYTES = 512;
/** The largest payload that `publish` takes, in bytes of JSON. It leaves room for the envelope. */
export const MAX_DATA_BYTES = 1_000_000;
/** The largest message that a consumer reads: what a NATS server carries by default. */
export const MAX_MESSAGE_BYTES = 1_048_576;
/** How deep arrays and objects may nest in a payload. */
export const MAX_DEPTH = 100;

const NAME = /^[A-Za-z0-9][\w-]{0,63}$/;

/** The rule for the name of a stream or a group, which every broker must be able to spell. */
export const nameRule: Rule<string> = rule(
  'up to 64 letters, digits, dashes and underscores, starting with a letter or digit',
  (value) => typeof value === 'string' && NAME.test(value),
);

/** Why a value cannot be a key, id or type, to follow its name in a message; or `undefined`. */
export function keyProblem(value: unknown): string | undefined {
  if (typeof value !== 'string' || value === '') return 'must be text that is not empty';
  if (value.length > MAX_KEY_BYTES / 3 && Buffer.byteLength(value) > MAX_KEY_BYTES) {
    return `is longer than ${MAX_KEY_BYTES} bytes`;
  }
  return isStorable(value) ? undefined : 'holds a NUL character or half of a surrogate pair';
}

/** Whether parsed JSON nests deeper than `allowed` levels. */
export function nestsTooDeep(value: unknown, allowed = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (allowed === 0) return true;
  // Plain loops, as this visits every value of every event.
  if (Array.isArray(value)) {
    for (const child of value) if (nestsTooDeep(child, allowed - 1)) return true;
  } else {
    for (const name in value) if (nestsTooDeep(value[name as never], allowed - 1)) return true;
  }
  return false;
}

/** The rule for an option that is a key. */
export const keyRule: Rule<string> = rule(
  `a key: text of 1 to ${MAX_KEY_BYTES} bytes`,
  (value) => keyProblem(value) === undefined,
);
