import { groupBy } from '../../core/group-by.js';
import { READ_COMMITTED } from '../../database/sql.js';
import type { Transaction } from '../../database/types.js';
import { acknowledge } from './acks.js';
import type { Context } from './context.js';
import {
  createCursors,
  type LockedCursor,
  lockCursors,
  saveCursors,
  saveTried,
  type Tried,
} from './cursor-store.js';
import type { Wait } from './key-state.js';
import { type Entry, entryOf, type Lane, wasTried } from './lane.js';
import {
  type ParkedEvent,
  type ParkedLink,
  parkEvents,
  parkUnlocked,
  readParked,
  takeNudges,
  unpark,
  withBodies,
} from './parked-store.js';
import { type Plan, planKey } from './plan.js';
import { reportWait } from './report.js';
import { lastTried } from './tried.js';

/** The most parked events of one key to read at a time. */
const LONGEST_RUN = 500;

/** A lane, and the events from the broker that it held when sorting began. */
type Held = Map<string, { lane: Lane; arrived: Entry[] }>;

interface Decision extends Tried {
  cursor: LockedCursor & Tried;
  plan: Plan<Entry, ParkedLink>;
}

/**
 * Compares lanes with their cursors, in one transaction: drops what was seen, parks what must wait,
 * records failures, and leaves in each lane what can run. `room` is how many parked events may be
 * read into memory. Returns the milliseconds until one of the keys is due again.
 */
export async function sortLanes(context: Context, lanes: Lane[], room: number): Promise<number> {
  const { db, groupId, handlerTimeout } = context;
  const held: Held = new Map();
  for (const lane of lanes) {
    lane.doubted = lane.unsure = lane.revisit = false;
    const arrived = lane.entries.splice(0).filter((entry) => entry.deliveries.length > 0);
    held.set(lane.key, { lane, arrived });
  }
  const share = room <= 0 ? 0 : Math.min(LONGEST_RUN, Math.ceil(room / lanes.length));
  let soonest = Infinity;
  try {
    const unknown = lanes.filter((lane) => lane.position === undefined);
    await createCursors(
      db,
      groupId,
      unknown.map((lane) => lane.key),
    );
    const [decisions, loaded] = await db.transaction((tx) => decide(tx, context, held, share), {
      ...READ_COMMITTED,
      idleTimeout: handlerTimeout,
    });
    for (const decision of decisions) {
      const { cursor, plan } = decision;
      const { lane, arrived } = held.get(cursor.key) as { lane: Lane; arrived: Entry[] };
      held.delete(cursor.key);
      apply(context, lane, arrived, decision, loaded.get(cursor.key) ?? []);
      if (plan.run.length === 0 && plan.wait.dueAt !== null) {
        soonest = Math.min(soonest, plan.wait.dueAt - cursor.now);
      }
    }
    // Another instance has the rest, and may be frozen. Held in memory, their events would use up
    // the broker's window.
    await parkEntries(
      context,
      [...held.values()].flatMap(({ arrived }) => arrived),
    );
    for (const rest of held.values()) rest.arrived = [];
  } finally {
    for (const { lane, arrived } of held.values()) {
      for (const entry of arrived) lane.add(entry);
      // The cursor may be missing, not locked: those of idle plain keys are pruned.
      lane.position = undefined;
      lane.setBack();
    }
  }
  return soonest;
}

/** Parks and acknowledges events without looking at their cursors. */
export async function parkEntries(context: Context, entries: readonly Entry[]): Promise<void> {
  await parkUnlocked(context.db, context.groupId, entries, entries.map(wasTried));
  context.counts.parked += entries.length;
  acknowledge(context, entries);
}

async function decide(
  tx: Transaction,
  context: Context,
  held: Held,
  room: number,
): Promise<[Decision[], Map<string, ParkedEvent[]>]> {
  const { groupId } = context;
  const cursors = await lockCursors(tx, groupId, [...held.keys()]);
  if (cursors.length === 0) return [[], new Map()];
  const ranges = cursors
    .filter(({ state }) => state !== 'conflict')
    .map(({ key, sequence }) => ({ key, last: sequence + Math.max(1, room) }));
  // These statements start after the locks are held, so they see all that earlier holders parked.
  const [nudges, waiting] = await Promise.all([
    takeNudges(
      tx,
      groupId,
      cursors.map(({ key }) => key),
    ).then((rows) => groupBy(rows, 'key')),
    readParked(tx, groupId, ranges).then((rows) => groupBy(rows, 'key')),
  ]);
  const decisions = cursors.map((cursor): Decision => {
    const { key, now } = cursor;
    const { lane, arrived } = held.get(key) as { lane: Lane; arrived: Entry[] };
    const owned =
      cursor.state === 'running' ? cursor.turn === lane.turn : cursor.sequence === lane.ownedAt;
    const parked = waiting.get(key) ?? [];
    const heads = nudges.get(key) ?? [];
    const situation = { cursor, arrived, parked, heads, failure: lane.failure, owned, room, now };
    const plan = planKey(situation, context);
    const triedThrough = lastTried(cursor, plan, [lane, cursor, ...heads], context.batch);
    return { key, cursor, plan, triedThrough };
  });
  const changed = decisions.filter(({ cursor, plan }) => differs(cursor, plan.wait));
  const toLoad = decisions.flatMap(({ plan }) => plan.run.filter((event) => !('lane' in event)));
  parkEvents(
    tx,
    groupId,
    decisions.flatMap(({ plan }) => plan.park),
  );
  unpark(
    tx,
    groupId,
    decisions.flatMap(({ plan }) => plan.discard),
  );
  saveCursors(
    tx,
    groupId,
    changed.map(({ cursor, plan }) => ({ ...cursor, ...plan.wait })),
  );
  const isNews = ({ cursor, triedThrough }: Decision): boolean =>
    triedThrough > Math.max(cursor.sequence, cursor.triedThrough);
  saveTried(tx, groupId, decisions.filter(isNews));
  return [decisions, groupBy(await withBodies(tx, groupId, toLoad), 'key')];
}

function apply(
  context: Context,
  lane: Lane,
  arrived: Entry[],
  { cursor, plan, triedThrough }: Decision,
  loaded: ParkedEvent[],
): void {
  const { run, park, wait } = plan;
  const running = new Set<ParkedLink>(run);
  const settled = arrived.filter((entry) => !running.has(entry));
  acknowledge(context, settled);
  context.counts.parked += park.length;
  context.counts.duplicates += settled.length - park.length;
  context.pulse.finished ||= settled.length > park.length;

  const now = context.clock.now();
  const later = lane.entries;
  const fromBroker = arrived.filter((entry) => running.has(entry));
  lane.entries = [...fromBroker, ...loaded.map((event) => entryOf(lane, event, now))].sort(
    (a, b) => a.sequence - b.sequence,
  );
  for (const entry of later) lane.add(entry);

  const inCharge = run.length > 0 && wait.state === 'queued';
  if (run.length === 0 || cursor.sequence !== lane.position) lane.setbacks = 0;
  if (cursor.sequence > (lane.position ?? Infinity)) lane.mishaps = 0;
  lane.position = cursor.sequence;
  lane.ownedAt = inCharge ? cursor.sequence : undefined;
  lane.revisit ||= inCharge;
  lane.attempts = wait.attempts;
  lane.crashes = wait.crashes;
  lane.failure = undefined;
  lane.turn = null;
  if (plan.abandoned || wait.crashes > 0) {
    lane.suspect(cursor.sequence + (wait.crashes > 0 ? 1 : run.length));
  }
  lane.tried(triedThrough);
  reportWait(context, cursor, wait);
}

function differs(before: Wait, after: Wait): boolean {
  return before.state !== after.state || before.head !== after.head || before.dueAt !== after.dueAt;
}
