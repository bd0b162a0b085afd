import { follows, judge, type Link } from './cursor.js';
import {
  afterCrash,
  afterFailure,
  CLEAR,
  type Cursor,
  type Failure,
  inGap,
  isDue,
  type RetrySettings,
  type Wait,
} from './wait.js';

/** All that is known about one key while its cursor is locked. */
export interface Situation<Arrived extends Link, Parked extends Link> {
  cursor: Cursor;
  /** Events held in memory, which the broker has not been told to forget. */
  arrived: readonly Arrived[];
  /** The parked events up to a little past the cursor. */
  parked: readonly Parked[];
  /** Word of sequences that exist, with the id if it came from the producer. */
  heads: readonly { sequence: number; id: string | null }[];
  failure: Failure | undefined;
  /** Whether this instance already has charge of the key's parked events. */
  owned: boolean;
  /** The most parked events that there is room for in memory. */
  room: number;
  now: number;
}

/** What to do about one key. An arrived event that is neither run nor parked is a duplicate. */
export interface Plan<Arrived extends Link, Parked extends Link> {
  wait: Wait;
  /** Consecutive events, from the next in order. */
  run: (Arrived | Parked)[];
  park: Arrived[];
  /** Parked events that have been handled. */
  discard: Parked[];
  /** True if the last instance in charge went silent, so one of its events may have killed it. */
  abandoned: boolean;
}

/** Decides a key's next steps. No I/O. */
export function planKey<Arrived extends Link, Parked extends Link>(
  situation: Situation<Arrived, Parked>,
  settings: RetrySettings,
): Plan<Arrived, Parked> {
  const { cursor, now, owned } = situation;
  const unseen = (event: Link): boolean => judge(cursor, event) !== 'seen';
  const contested = isContested(situation);
  // While two histories are in play, an operator's choice decides which events are duplicates.
  const arrived = contested ? situation.arrived : situation.arrived.filter(unseen);
  const parked = contested ? [] : situation.parked.filter(unseen);
  const discard = contested ? [] : situation.parked.filter((event) => !unseen(event));
  const abandoned =
    !owned && isDue(cursor, now) && (cursor.state === 'queued' || cursor.state === 'running');

  const waited = accountForLastRun(situation, abandoned, settings);
  const chain = contested ? [] : chainOf<Arrived | Parked>(cursor, [...arrived, ...parked]);
  const inMemory = new Set<Link>(arrived);
  const mayRun = isFree(waited, now, owned, inMemory.has(chain[0] as Link));
  const run = mayRun ? withinRoom(chain, inMemory, situation.room) : [];
  const running = new Set<Link>(run);
  const park = arrived.filter((event) => !running.has(event));
  const known = [...park, ...parked, ...situation.heads];
  const head = known.reduce((highest, { sequence }) => Math.max(highest, sequence), cursor.head);

  const nextWait = (wait: Wait): Wait => {
    if (contested) {
      const blockedAt = (wait.state === 'conflict' && wait.blockedAt) || now;
      return { ...CLEAR, head, state: 'conflict', blockedAt };
    }
    if (head <= cursor.sequence && wait.state !== 'retrying') return { ...CLEAR, head };
    if (!mayRun) return wait;
    if (chain.length === 0) return inGap(wait, now, settings);
    const resumed = {
      ...wait,
      hold: null,
      blockedAt: wait.state === 'gap' ? null : wait.blockedAt,
    };
    if (run.length === 0) return { ...resumed, state: 'ready', dueAt: now };
    return { ...resumed, state: 'queued', dueAt: now + settings.handlerTimeout };
  };
  return { wait: nextWait({ ...waited, head }), run, park, discard, abandoned };
}

function isContested({ cursor, arrived, parked, heads }: Situation<Link, Link>): boolean {
  const conflicts = (event: Link): boolean => judge(cursor, event) === 'conflict';
  const contradicts = ({ sequence, id }: (typeof heads)[number]): boolean =>
    sequence === cursor.sequence && id !== null && (cursor.eventId ?? id) !== id;
  return (
    cursor.state === 'conflict' ||
    arrived.some(conflicts) ||
    parked.some(conflicts) ||
    heads.some(contradicts)
  );
}

function accountForLastRun(
  { cursor, failure, now }: Situation<Link, Link>,
  abandoned: boolean,
  settings: RetrySettings,
): Wait {
  if (failure?.sequence === cursor.sequence + 1) {
    return afterFailure(cursor, failure, now, settings);
  }
  return abandoned && cursor.state === 'running' ? afterCrash(cursor, now, settings) : cursor;
}

/** Whether this instance may run the key now. */
function isFree(wait: Wait, now: number, owned: boolean, holdsNext: boolean): boolean {
  if (wait.state === 'retrying') return isDue(wait, now);
  if (wait.state === 'running') return owned;
  if (wait.state === 'queued') return owned || holdsNext || isDue(wait, now);
  return true;
}

/** The events that can run one after another. Of two copies, the one listed first is taken. */
function chainOf<Event extends Link>(cursor: Cursor, events: Event[]): Event[] {
  const chain: Event[] = [];
  for (const event of events.sort((a, b) => a.sequence - b.sequence || a.time - b.time)) {
    const last = chain.at(-1);
    if (last?.id === event.id) continue;
    // A rival for the last number also ends the chain, and is a conflict once the cursor is there.
    if (last ? !follows(last, event) : judge(cursor, event) !== 'next') break;
    chain.push(event);
  }
  return chain;
}

function withinRoom<Event extends Link>(
  chain: Event[],
  inMemory: Set<Link>,
  room: number,
): Event[] {
  let loaded = 0;
  const end = chain.findIndex((event) => !inMemory.has(event) && ++loaded > room);
  return end < 0 ? chain : chain.slice(0, end);
}
