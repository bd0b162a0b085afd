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
import { findGroup } from '../consume/group.js';
import { consumerSchema } from '../consume/schema.js';
import { nameRule } from '../limits.js';
import type { GroupName, Page } from './types.js';

/** How many rows a bulk action changes in one transaction. */
export const ROWS_PER_STEP = 1000;

/** Text to look for in the database. A plain CloudEvent's key is longer than a producer's. */
export const searchRule = rule<string>(
  'text that is not empty, with no NUL character',
  (value) => typeof value === 'string' && value !== '' && !value.includes('\0'),
);

export const limitRule = withDefault(
  rule<number>(
    'a whole number from 1 to 1000',
    (value) => Number.isInteger(value) && (value as number) >= 1 && (value as number) <= 1000,
  ),
  100,
);

/** The rules that every bulk action shares. */
export const actionRules = {
  all: optional(flag),
  dryRun: withDefault(flag, false),
  onProgress: optional(callback<(changed: number) => void>()),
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

/** Makes a page from a query that asked for one row more than `limit`. */
export function pageOf<Item>(
  rows: Item[],
  limit: number,
  placeOf: (item: Item) => string,
): Page<Item> {
  const items = rows.slice(0, limit);
  return { items, next: rows.length > limit ? placeOf(items.at(-1) as Item) : undefined };
}

/** Gives a row's SQL nulls as `undefined`. */
export function withoutNulls<Row extends object>(row: Row): Row {
  return Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, value ?? undefined]),
  ) as Row;
}

/** Runs a `select count(*)::float8`. */
export async function count(db: Database, sql: string, values: unknown[]): Promise<number> {
  return (await db.query<{ count: number }>(sql, values)).rows[0]?.count ?? 0;
}
