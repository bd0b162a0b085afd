import { heapLimit } from '../background/byte-budget.js';
import { type Rule, rule } from '../core/options.js';
import { isStorable } from '../database/sql.js';

/** The largest input, result or signal, in bytes of JSON. */
export const MAX_JSON_BYTES = 1_000_000;
/** The most steps, sleeps and waits in one saga. Each wake replays them all. */
export const MAX_STEPS = 10_000;
/** The most signals that one saga can be sent. */
export const MAX_SIGNALS = 10_000;
/** The most bytes in one saga's input, results and signals. Each is in memory as text and as a value. */
export const LARGEST_SAGA: number = heapLimit() / 3;

const LONGEST_NAME = 255;

/** Whether PostgreSQL can store and index this as an id, name or key, unchanged. */
export function isName(value: unknown): value is string {
  if (typeof value !== 'string') return false;
  return value.length > 0 && value.length <= LONGEST_NAME && isStorable(value);
}

/** The rule for an id, name or key. */
export const nameRule: Rule<string> = rule(
  `well-formed text of 1 to ${LONGEST_NAME} characters, none of them NUL`,
  isName,
);
