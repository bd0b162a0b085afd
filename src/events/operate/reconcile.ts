import { flag, withDefault } from '../../core/options.js';
import { actionRules, ROWS_PER_STEP } from '../../database/bulk.js';
import { databaseRule } from '../../database/rule.js';
import type { Database } from '../../database/types.js';
import { type Reached, readReached } from '../consume/store/cursors.js';
import { CONSUMER_CHANNEL } from '../consume/store/groups.js';
import { noteHeads } from '../consume/store/nudges.js';
import type { Head } from '../envelope/format.js';
import { producerHeads } from '../relay/operator.js';
import { requeueAfter } from '../relay/requeue.js';
import { readTarget } from './common.js';
import type { ReconcileOptions, ReconcileResult } from './types.js';

const rules = {
  producer: databaseRule,
  replay: withDefault(flag, false),
  dryRun: actionRules.dryRun,
  onProgress: actionRules.onProgress,
};

/**
 * Compares a group's cursors with its producer's heads, which finds lost events that no later one
 * reveals. Keys that are behind become gaps. Run it when the group has no backlog.
 */
export async function reconcileGroup(
  db: Database,
  options: ReconcileOptions,
): Promise<ReconcileResult> {
  const chosen = await readTarget('reconcileGroup', db, options, rules);
  const { groupId, stream, producer, replay, dryRun } = chosen;
  const result = { keys: 0, behind: 0, diverged: 0, replayed: 0 };
  let after: string | undefined;
  do {
    const heads = await producerHeads(producer, { stream, after, limit: ROWS_PER_STEP });
    const rows = await readReached(db, groupId, heads);
    const behind = rows.filter(
      (cursor, index) => cursor.sequence < (heads[index] as Head).sequence,
    );
    const suspects = rows.filter((cursor, index) => isBeyond(cursor, heads[index] as Head));
    result.keys += heads.length;
    result.behind += behind.length;
    result.diverged += await countDiverged(producer, stream, suspects);
    if (!dryRun) await noteHeads(db, groupId, heads);
    if (replay && !dryRun) result.replayed += await requeueAfter(producer, stream, behind);
    if (!dryRun) await chosen.onProgress?.(result.behind);
    after = heads[ROWS_PER_STEP - 1]?.key;
  } while (after !== undefined);
  db.notify(CONSUMER_CHANNEL);
  return result;
}

function isBeyond(cursor: Reached, head: Head): boolean {
  if (cursor.sequence !== head.sequence) return cursor.sequence > head.sequence;
  return cursor.id !== null && cursor.id !== head.id;
}

/** Reads the heads again, as a cursor may have passed one simply by being read later. */
async function countDiverged(
  producer: Database,
  stream: string,
  cursors: Reached[],
): Promise<number> {
  if (cursors.length === 0) return 0;
  const keys = cursors.map(({ key }) => key);
  const heads = await producerHeads(producer, { stream, keys, limit: ROWS_PER_STEP });
  // Both lists are in key order, and a head is never deleted.
  return cursors.filter((cursor, index) => isBeyond(cursor, heads[index] as Head)).length;
}
