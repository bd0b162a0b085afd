import { UsageError } from '../core/errors.js';
import { callback, flag, optional, rule, withDefault } from '../core/options.js';
import { READ_COMMITTED } from './sql.js';
import type { Database, Transaction } from './types.js';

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

/** What one step of a bulk action did. `places` are those of its rows, in order. */
type Step = (tx: Transaction, after?: string) => Promise<{ places: string[]; changed: number }>;

/** Runs a bulk action in a transaction for each `ROWS_PER_STEP` rows, so that none holds its locks for long. */
export async function inSteps(
  db: Database,
  { onProgress }: { onProgress?: ((changed: number) => unknown) | undefined },
  step: Step,
): Promise<ActionResult> {
  const result = { matched: 0, changed: 0 };
  let after: string | undefined;
  do {
    const { places, changed } = await db.transaction((tx) => step(tx, after), READ_COMMITTED);
    result.matched += places.length;
    result.changed += changed;
    await onProgress?.(result.changed);
    after = places[ROWS_PER_STEP - 1];
  } while (after !== undefined);
  return result;
}
