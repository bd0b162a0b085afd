import type { Database } from '../../database/types.js';
import { CONSUMER_CHANNEL, readGroups, savePaused } from '../consume/store/groups.js';
import { hasConsumers, readTarget } from './common.js';
import type { GroupName, GroupSummary } from './types.js';

/** Every group that keeps its cursors in this database. */
export async function listGroups(db: Database): Promise<GroupSummary[]> {
  return (await hasConsumers('listGroups', db)) ? readGroups(db) : [];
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
  const changed = await savePaused(db, groupId, paused);
  db.notify(CONSUMER_CHANNEL);
  return changed;
}
