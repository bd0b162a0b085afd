import { type Rule, rule } from '../core/options.js';
import { isStorable } from './sql.js';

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
