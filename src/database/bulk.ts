import { UsageError } from '../core/errors.js';
import { callback, flag, optional, rule, withDefault } from '../core/options.js';

/** What an action found, and what it did. A dry run changes 0. */
export interface ActionResult {
  matched: number;
  changed: number;
}

/** How many rows a bulk action changes in one transaction. */
export const ROWS_PER_STEP = 1000;

/** Text to look for in the database. A plain CloudEvent's key is longer than a producer's. */
export const searchRule = rule<string>(
  'text that is not empty, with no NUL character',
  (value) => typeof value === 'string' && value !== '' && !value.includes('\0'),
);

/** The rules that every bulk action shares. */
export const actionRules = {
  all: optional(flag),
  dryRun: withDefault(flag, false),
  onProgress: optional(callback<(changed: number) => unknown>()),
};

/** A forgotten argument must never mean "everything". */
export function requireOneOrAll(owner: string, name: string, one: unknown, all: unknown): void {
  if ((one !== undefined) !== (all === true)) return;
  throw new UsageError(`${owner} takes either ${name}, or all: true.`);
}
