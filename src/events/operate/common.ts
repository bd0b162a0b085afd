import { UsageError } from '../../core/errors.js';
import { type Rules, readOptions, type Settings } from '../../core/options.js';
import { ROWS_PER_STEP } from '../../database/bulk.js';
import { hasTables } from '../../database/migrations.js';
import { databaseRule } from '../../database/rule.js';
import { READ_COMMITTED } from '../../database/sql.js';
import type { Database, Transaction } from '../../database/types.js';
import { consumerSchema } from '../consume/schema.js';
import { findGroup } from '../consume/store/groups.js';
import { nameRule } from '../limits.js';
import type { ActionResult, GroupName, Progress } from './types.js';

/** Looking at a database must not create tables in it. */
export async function hasConsumers(owner: string, db: Database): Promise<boolean> {
  return hasTables(databaseRule(db, `${owner}: db`), consumerSchema);
}

/** Checks an operator function's options, and finds the group that they name. */
export async function readTarget<Of extends Rules>(
  owner: string,
  db: Database,
  options: unknown,
  rules: Of,
): Promise<Settings<Of> & GroupName & { groupId: number }> {
  const all = { stream: nameRule, group: nameRule, ...rules };
  const chosen = readOptions(owner, options, all) as Settings<Of> & GroupName;
  const { stream, group } = chosen;
  const found = (await hasConsumers(owner, db)) && (await findGroup(db, stream, group));
  if (found) return { ...chosen, groupId: found.id };
  throw new UsageError(
    `${owner}: this database has no group ${group} on the stream ${stream}. It must be the consumer's database.`,
    { code: 'UNKNOWN_GROUP' },
  );
}

/** What one step of a bulk action did. `places` are those of its rows, in order. */
type Step = (tx: Transaction, after?: string) => Promise<{ places: string[]; changed: number }>;

/** Runs a bulk action in a transaction for each `ROWS_PER_STEP` rows, so that none holds its locks for long. */
export async function inSteps(
  db: Database,
  { onProgress }: Progress,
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
