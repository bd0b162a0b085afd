import type { Delivery } from '../brokers/broker.js';
import type { OrderedEnvelope } from '../envelope/format.js';
import { follows } from './cursor.js';
import type { Failure } from './key-state.js';
import type { ParkedEvent } from './parked-store.js';

/** An event that waits out an outage is delivered again and again. The oldest copies have expired. */
const MOST_COPIES = 16;

/** An event in memory. */
export interface Entry extends ParkedEvent {
  readonly lane: Lane;
  /** Serves the first run only, as a handler may change its data. */
  envelope: OrderedEnvelope | undefined;
  /** The broker's copies of it, to acknowledge once it is committed or parked. */
  readonly deliveries: Delivery[];
  readonly arrivedAt: number;
  /** Whether it is part of a job in progress. */
  taken: boolean;
  /** Its type, and how long its handler took, once it has run. */
  type: string;
  duration: number;
}

/** Makes an entry for an event from the broker, or else from `trysail.parked_events`. */
export function entryOf(
  lane: Lane,
  { sequence, id, previousId, time, text }: Omit<ParkedEvent, 'key'>,
  arrivedAt: number,
  from?: { delivery: Delivery; envelope: OrderedEnvelope },
): Entry {
  return {
    lane,
    key: lane.key,
    sequence,
    id,
    previousId,
    time,
    text,
    envelope: from?.envelope,
    deliveries: from ? [from.delivery] : [],
    arrivedAt,
    taken: false,
    type: '',
    duration: 0,
  };
}

/** What one instance holds and believes about one key. The cursor's row has the last word. */
export class Lane {
  /** In order of sequence. */
  entries: Entry[] = [];
  /** True while it is queued, running, being sorted or waiting out a delay. */
  engaged = false;
  /** How many of its entries are in jobs. */
  taken = 0;
  /** True if it must be sorted, under its cursor's lock, before anything runs. */
  doubted = false;
  /** True if a look at its cursor, with no lock, should come before anything runs. */
  unsure = false;
  /** True if its cursor must be read once its entries have run, as more may be parked. */
  revisit = false;
  /** The cursor's sequence when last seen. */
  position: number | undefined = undefined;
  /** The sequence at which this instance took charge of the key's parked events. */
  ownedAt: number | undefined = undefined;
  /** Events up to this sequence may have killed a process, so their runs are recorded first. */
  suspectThrough = 0;
  /** Events up to this sequence may have been given to a handler before, by any instance. */
  triedThrough = 0;
  /** The failures and crashes recorded against the event after `position`. */
  attempts = 0;
  crashes = 0;
  /** Names the run that this instance has recorded, until it ends. */
  turn: string | null = null;
  /** A failure that is not in the database yet. */
  failure: Failure | undefined = undefined;
  /** Setbacks in a row that were no event's fault. */
  setbacks = 0;
  /** How many of those came while its next event was running. */
  mishaps = 0;

  constructor(readonly key: string) {}

  /** Whether its first event is next in line, as far as this instance knows. */
  get canRun(): boolean {
    const first = this.entries[0];
    if (first === undefined || this.doubted || this.unsure) return false;
    return this.position === undefined || first.sequence === this.position + 1;
  }

  /** Whether all that it needs may be for another instance to get a little further. */
  get mayLinger(): boolean {
    const first = this.entries[0];
    if (first === undefined || this.doubted || this.revisit) return false;
    return this.unsure || first.sequence > (this.position ?? Infinity) + 1;
  }

  /** Whether its first event has a past that should keep it out of a batch. */
  get needsCare(): boolean {
    return this.attempts > 0 || (this.entries[0]?.sequence ?? Infinity) <= this.suspectThrough;
  }

  /** Whether its events may be begun early, as calling them off would leave nothing behind. */
  get isUntroubled(): boolean {
    return this.canRun && !this.needsCare && this.turn === null;
  }

  /** Adds an event in its place, or joins it to the copy that is already here. */
  add(entry: Entry): boolean {
    const { entries } = this;
    let index = entries.length;
    for (; index > 0 && (entries[index - 1] as Entry).sequence >= entry.sequence; index--) {
      const other = entries[index - 1] as Entry;
      if (other.sequence !== entry.sequence || other.id !== entry.id) continue;
      other.deliveries.push(...entry.deliveries);
      other.deliveries.splice(0, other.deliveries.length - MOST_COPIES);
      return false;
    }
    if (index === entries.length) entries.push(entry);
    else entries.splice(index, 0, entry);
    return true;
  }

  /** Takes up to `most` consecutive entries for a job, starting at this index. */
  take(from: number, most: number): Entry[] {
    const { entries } = this;
    const limit = Math.min(entries.length, from + most);
    let end = from;
    for (; end < limit; end++) {
      const entry = entries[end] as Entry;
      if (end > 0 && !follows(entries[end - 1] as Entry, entry)) break;
      entry.taken = true;
    }
    return entries.slice(from, end);
  }

  /** Takes the entries that come next, if `job` holds just this lane's first and all is well with it. */
  takeAfter(job: readonly Entry[], most: number): Entry[] {
    const leads = job.every((entry, index) => this.entries[index] === entry);
    return this.isUntroubled && leads ? this.take(job.length, most) : [];
  }

  /** Which attempt a run of this event would be, from 1. */
  attemptOf(entry: Entry): number {
    return entry.sequence - 1 === this.position ? this.attempts + 1 : 1;
  }

  /** Records that its events up to this one may have had their effects. */
  tried(sequence: number): void {
    this.triedThrough = Math.max(this.triedThrough, sequence);
  }

  /** Has its events up to this one run alone, each with its start recorded. */
  suspect(sequence: number): void {
    this.suspectThrough = Math.max(this.suspectThrough, sequence);
  }

  /** Records that a run of its events was committed. `more` says that the key has others waiting. */
  passed(run: readonly Entry[], more: boolean): void {
    const { sequence } = run.at(-1) as Entry;
    if (run.every((entry, index) => this.entries[index] === entry)) {
      this.entries.splice(0, run.length);
    } else {
      const done = new Set(run);
      this.entries = this.entries.filter((entry) => !done.has(entry));
    }
    this.position = sequence;
    this.ownedAt = more ? sequence : undefined;
    this.revisit ||= more;
    this.attempts = this.crashes = this.setbacks = this.mishaps = 0;
    this.turn = null;
  }

  /** Records that its first event was not next in line, or that its cursor was locked. */
  missed(): void {
    if (this.setbacks > 0 || this.needsCare) return this.setBack();
    this.unsure = true;
    this.setbacks++;
  }

  /** Stops running its entries until the cursor has been read, after a delay if this keeps happening. */
  setBack(): void {
    this.doubted = true;
    this.setbacks++;
  }
}

/** Whether an event may have been given to a handler before. */
export function wasTried({ lane, sequence }: Entry): boolean {
  return sequence <= lane.triedThrough;
}

/** Splits a job, in which each key's entries are adjacent, into a run for each key. */
export function runsOf(job: readonly Entry[]): Entry[][] {
  const runs: Entry[][] = [];
  for (const entry of job) {
    const run = runs.at(-1);
    if (run?.[0]?.lane === entry.lane) run.push(entry);
    else runs.push([entry]);
  }
  return runs;
}
