import { advance, judge, type Link, mayHaveHandled } from '../consume/keys/cursor.js';
import { CLEAR, type Cursor } from '../consume/keys/wait.js';

/** What an operator's action does to one key. */
export interface Remedy<Event extends Link> {
  cursor: Cursor;
  /** Parked events that become dead letters. */
  setAside: Event[];
  /** The first and last sequence given up for lost. */
  missing?: [number, number];
}

/** A remedy, given a key's parked events in order; `undefined` if it does not apply. No I/O. */
export type FindRemedy = <Event extends Link>(
  cursor: Cursor,
  parked: readonly Event[],
  now: number,
) => Remedy<Event> | undefined;

/** Makes a failing key due. It stays listed as blocked until its event succeeds. */
export const retry: FindRemedy = (cursor, _, now) => ({
  cursor: cursor.state === 'retrying' ? { ...cursor, dueAt: now } : cursor,
  setAside: [],
});

/** Passes whatever a key waits for: a failing event, missing ones, or a second history. */
export const skip: FindRemedy = (cursor, parked, now) => {
  const ready = { ...cursor, ...CLEAR, state: 'ready', dueAt: now } as const;
  if (cursor.state === 'conflict') {
    const rejected = descendants(parked, (event) => judge(cursor, event) === 'conflict');
    const head = parked.findLast((event) => !rejected.has(event))?.sequence ?? 0;
    return { cursor: { ...ready, head }, setAside: [...rejected] };
  }
  const first = parked.find((event) => event.sequence > cursor.sequence);
  const isNext = first?.sequence === cursor.sequence + 1;
  if (cursor.state !== 'gap') {
    // A handler outside any transaction may be running it now.
    if (!isNext || (cursor.state === 'running' && (cursor.dueAt ?? 0) > now)) return undefined;
    return { cursor: { ...ready, ...advance(cursor, [first]) }, setAside: [first] };
  }
  if (isNext) return undefined;
  const sequence = first ? first.sequence - 1 : cursor.head;
  const latest = Math.max(cursor.latest, first?.time ?? now);
  const eventId = first?.previousId ?? null;
  return {
    cursor: { ...ready, sequence, eventId, latest, recent: '', nextId: null },
    setAside: [],
    missing: [cursor.sequence + 1, sequence],
  };
};

/** Moves a cursor back to where the producer's new history leaves the old, and follows the new. */
export const accept: FindRemedy = (cursor, parked, now) => {
  const root = parked.find((event) => judge(cursor, event) === 'conflict');
  if (!root || !startsHistory(cursor, root)) return undefined;
  const adopted = descendants(parked, (event) => event === root);
  const isOld = (event: Link): boolean => event.time < root.time;
  const old = new Set(parked.filter((event) => !adopted.has(event) && isOld(event)));
  return {
    cursor: {
      ...cursor,
      ...CLEAR,
      state: 'ready',
      dueAt: now,
      sequence: root.sequence - 1,
      eventId: root.previousId,
      nextId: root.id,
      fence: Math.max(cursor.fence ?? 0, Math.min(cursor.latest, root.time - 1)),
      head: parked.findLast((event) => !old.has(event))?.sequence ?? 0,
    },
    setAside: [...old].filter((event) => judge(cursor, event) !== 'seen'),
  };
};

/** False if the event before it is new too, and has not arrived: accepting now would lose that one. */
function startsHistory(cursor: Cursor, root: Link): boolean {
  if (root.previousId === null) return true;
  const before = root.sequence - 1;
  return before < cursor.sequence && mayHaveHandled(cursor, before, root.previousId);
}

function descendants<Event extends Link>(
  events: readonly Event[],
  isRoot: (event: Event) => boolean,
): Set<Event> {
  const found = new Map<string | null, Event>();
  for (const event of events) {
    if (isRoot(event) || found.has(event.previousId)) found.set(event.id, event);
  }
  return new Set(found.values());
}
