import { UsageError } from '../../core/errors.js';
import { type Rules, readOptions, type Settings } from '../../core/options.js';
import { hasTables } from '../../database/migrations.js';
import { databaseRule } from '../../database/rule.js';
import type { Database } from '../../database/types.js';
import { consumerSchema } from '../consume/schema.js';
import { findGroup } from '../consume/store/groups.js';
import { nameRule } from '../limits.js';
import type { GroupName } from './types.js';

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
