import { UsageError } from '../../core/errors.js';
import {
  callback,
  flag,
  optional,
  type Rules,
  readOptions,
  rule,
  type Settings,
  withDefault,
} from '../../core/options.js';
import { hasTables } from '../../database/migrations.js';
import { databaseRule } from '../../database/rule.js';
import type { Database } from '../../database/types.js';
import { consumerSchema } from '../consume/schema.js';
import { findGroup } from '../consume/store/groups.js';
import { nameRule } from '../limits.js';
import type { GroupName } from './types.js';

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

/** A forgotten argument must never mean "everything". */
export function requireOneOrAll(owner: string, name: string, one: unknown, all: unknown): void {
  if ((one !== undefined) !== (all === true)) return;
  throw new UsageError(`${owner} takes either ${name}, or all: true.`);
}
