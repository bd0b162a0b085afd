import { TrysailError, UsageError } from '../../core/errors.js';
import { flag } from '../../core/options.js';
import { show } from '../../core/show.js';
import { partOf } from '../../database/adapters/join.js';
import { READ_COMMITTED } from '../../database/sql.js';
import type { Queryable, Transaction } from '../../database/types.js';
import { keyProblem } from '../limits.js';
import { saveCursors } from './cursor-store.js';
import { readTime } from './database-clock.js';
import { CLEAR, type Cursor } from './key-state.js';
import type { ConsumerSettings } from './options.js';
import { consumerSchema } from './schema.js';
import type { SnapshotHead } from './types.js';

/** Wakes a database's consumers after an operator's change. */
export const CONSUMER_CHANNEL = 'consumers';
/** How far a producer's clock may be ahead before events inside a snapshot look newer than it. */
const CLOCK_ALLOWANCE = 60_000;
const HEADS_PER_WRITE = 5000;

const select = 'select id, paused from trysail.consumer_groups where stream = $1 and name = $2';

const insert = `
  insert into trysail.consumer_groups (stream, name) values ($1, $2)
  on conflict do nothing
  returning id, paused`;

/** A row of `trysail.consumer_groups`. */
export interface GroupRow {
  id: number;
  paused: boolean;
}

/** Finds a group by its stream and name. */
export async function findGroup(
  db: Queryable,
  stream: string,
  group: string,
): Promise<GroupRow | undefined> {
  return (await db.query<GroupRow>(select, [stream, group])).rows[0];
}

/** Finds the group, or creates it at its starting point. Of instances that start together, one does. */
export async function openGroup(settings: ConsumerSettings): Promise<GroupRow> {
  const { db, broker, stream, group, from } = settings;
  await db.ensure(consumerSchema);
  const existing = await findGroup(db, stream.name, group);
  if (existing) return existing;
  if (
    from === 'beginning' &&
    !flag(await broker.hasBeginning(stream.name), 'The answer of Broker.hasBeginning')
  ) {
    throw new TrysailError(
      `The group ${group} is new, but the broker no longer holds the beginning of ${stream.name}. Start it from a snapshot, or pass from: 'retained' and replay the earlier events.`,
      { code: 'BEGINNING_GONE', outcome: 'not-run' },
    );
  }
  return db.transaction(async (tx) => {
    const [created] = (await tx.query<GroupRow>(insert, [stream.name, group])).rows;
    if (!created) return (await findGroup(tx, stream.name, group)) as GroupRow;
    if (typeof from === 'function') {
      await from(tx, (heads) => partOf(tx, startAfter(tx, created.id, [...heads])));
    }
    return created;
  }, READ_COMMITTED);
}

async function startAfter(
  tx: Transaction,
  groupId: number,
  heads: readonly SnapshotHead[],
): Promise<void> {
  const latest = (await readTime(tx)) + CLOCK_ALLOWANCE;
  const cursors = new Map<string, Cursor>();
  for (const head of heads) {
    const { key, sequence, id }: SnapshotHead = Object(head);
    const problem = keyProblem(key);
    if (problem) throw new UsageError(`A snapshot's key ${problem}: ${show(key)}.`);
    if (!Number.isSafeInteger(sequence) || sequence < 0) {
      throw new UsageError(
        `A snapshot's sequence must be a whole number, not ${show(sequence)} (for the key ${show(key)}).`,
      );
    }
    const position = { sequence, eventId: id ?? null, latest, recent: '', first: null };
    cursors.set(key, { ...CLEAR, ...position, key, head: 0, fence: null, nextId: null });
  }
  const all = [...cursors.values()];
  for (let from = 0; from < all.length; from += HEADS_PER_WRITE) {
    saveCursors(tx, groupId, all.slice(from, from + HEADS_PER_WRITE));
    await tx.flush();
  }
}
