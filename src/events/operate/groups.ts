import { withoutNulls } from '../../database/sql.js';
import type { Database } from '../../database/types.js';
import { CONSUMER_CHANNEL } from '../consume/group.js';
import { RUNNING, stalledSince } from '../consume/health.js';
import { waitingCounts } from '../consume/progress.js';
import { hasConsumers, readTarget } from './common.js';
import type { GroupName, GroupSummary } from './types.js';

// Operators do not migrate, and the tables of an older consumer lack this column.
const WAITING_SINCE = `(to_jsonb(groups) ->> 'waiting_since')::timestamptz`;

const selectGroups = `
  select stream, name as "group", paused, reported_at as "reportedAt",
    ${RUNNING} as running, ${stalledSince(WAITING_SINCE)} as "stalledSince",
    backlog::float8, delay_ms as delay, ${waitingCounts('groups.id')},
    (select count(*) from trysail.dead_letters where group_id = groups.id)::float8 as "deadLetters"
  from trysail.consumer_groups groups
  order by stream, name`;

const updatePaused =
  'update trysail.consumer_groups set paused = $2 where id = $1 and paused <> $2';

/** Every group that keeps its cursors in this database. */
export async function listGroups(db: Database): Promise<GroupSummary[]> {
  if (!(await hasConsumers('listGroups', db))) return [];
  return (await db.query<GroupSummary>(selectGroups)).rows.map(withoutNulls);
}

/**
 * Stops a group on all its instances, until it is resumed. Work in progress finishes, and the rest
 * waits on the broker. Returns false if it was paused already.
 */
export function pauseGroup(db: Database, options: GroupName): Promise<boolean> {
  return setPaused('pauseGroup', db, options, true);
}

/** Lets a paused group go on. Returns false if it was not paused. */
export function resumeGroup(db: Database, options: GroupName): Promise<boolean> {
  return setPaused('resumeGroup', db, options, false);
}

async function setPaused(
  owner: string,
  db: Database,
  options: GroupName,
  paused: boolean,
): Promise<boolean> {
  const { groupId } = await readTarget(owner, db, options, {});
  const { rowCount } = await db.query(updatePaused, [groupId, paused]);
  db.notify(CONSUMER_CHANNEL);
  return rowCount > 0;
}
