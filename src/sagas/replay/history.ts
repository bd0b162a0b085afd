import type { Outcome } from '../../core/errors.js';
import type { StoredError } from '../../core/stored-error.js';

/** What an entry of a saga's history records. An `'undo'` has the name of the step that it undoes. */
export type StepKind = 'step' | 'transaction' | 'sleep' | 'signal' | 'commit' | 'map' | 'undo';

/**
 * `'waiting'` is for a time, a signal or the next attempt. `'abandoned'` means that the saga moved
 * on before it had any effect.
 */
export type StepState = 'waiting' | 'running' | 'done' | 'failed' | 'stuck' | 'abandoned';

/** One checkpoint. It is stored as JSON, so a field's meaning never changes. Times are since 1970. */
export interface Entry {
  /** Its place in the order that the saga asked for things. */
  readonly slot: number;
  readonly kind: StepKind;
  readonly name: string;
  readonly startedAt: number;
  /** Set if the step had an undo when it ran. */
  undoable?: true | undefined;
  state: StepState;
  /** Counted before each attempt is made. */
  attempts: number;
  /** Its place in the order that the body was given answers, which a replay repeats. */
  turn?: number | undefined;
  /** What is known of the failed attempts so far. Once `'unknown'`, only a success changes it. */
  outcome?: Outcome | undefined;
  /** As JSON, so that the body cannot change what its undo is given. */
  result?: string | undefined;
  error?: StoredError | undefined;
  endedAt?: number | undefined;
  wakeAt?: number | undefined;
  retryUntil?: number | undefined;
  /** When an attempt first failed and was to be retried. */
  failingSince?: number | undefined;
  /** The number of the signal that this wait took. */
  signal?: number | undefined;
  /** How many items a map has, and how many of them it takes at a time. */
  items?: number | undefined;
  concurrency?: number | undefined;
  /** Present if an operator settled it. */
  note?: string | undefined;
}

const keyOf = (kind: StepKind, name: string): string =>
  kind === 'undo' || kind === 'signal' || kind === 'commit' ? `${kind}:${name}` : `step:${name}`;

/** A saga's entries, and which of them the database has yet to be told of. */
export class History {
  private readonly byKey = new Map<string, Entry>();
  private readonly unsaved = new Set<Entry>();
  private readonly failing = new Set<Entry>();
  private lastAnswer = 0;

  /** `entries` are in the order of their slots. */
  constructor(readonly entries: Entry[]) {
    for (const entry of entries) {
      this.byKey.set(keyOf(entry.kind, entry.name), entry);
      this.lastAnswer = Math.max(this.lastAnswer, entry.turn ?? 0);
      this.noteFailing(entry);
    }
  }

  /** Steps, transactions, sleeps and maps share their names, so the entry may be of another kind. */
  find(kind: StepKind, name: string): Entry | undefined {
    return this.byKey.get(keyOf(kind, name));
  }

  add(kind: StepKind, name: string, now: number): Entry {
    const slot = this.entries.length;
    const entry: Entry = { slot, kind, name, startedAt: now, state: 'waiting', attempts: 0 };
    this.entries.push(entry);
    this.byKey.set(keyOf(kind, name), entry);
    this.unsaved.add(entry);
    return entry;
  }

  update(entry: Entry, change: Partial<Entry>): void {
    this.unsaved.add(Object.assign(entry, change));
    this.noteFailing(entry);
  }

  recordAnswer(entry: Entry): void {
    this.update(entry, { turn: ++this.lastAnswer });
  }

  get hasUnsaved(): boolean {
    return this.unsaved.size > 0;
  }

  /** Of the entries that are being retried, the one that has been failing the longest. */
  get longestFailing(): Entry | undefined {
    if (this.failing.size === 0) return undefined;
    const since = (entry: Entry): number => entry.failingSince as number;
    return [...this.failing].reduce((first, next) => (since(next) < since(first) ? next : first));
  }

  /** What changed since the last call. They must be saved together, or not at all. */
  takeUnsaved(): Entry[] {
    // Copies share their results, which are made into text only as their batch is sent.
    const changed = Array.from(this.unsaved, (entry) => ({ ...entry }));
    this.unsaved.clear();
    return changed;
  }

  private noteFailing(entry: Entry): void {
    if (entry.failingSince === undefined) return;
    if (entry.state === 'waiting' || entry.state === 'running') this.failing.add(entry);
    else this.failing.delete(entry);
  }
}

/** Whether the entry holds an answer for the body. */
export const isSettled = (entry: Entry): boolean =>
  entry.state === 'done' || entry.state === 'failed';

/** Whether the entry is for work that is attempted, as opposed to something waited for. */
export const isWork = ({ kind }: Entry): boolean =>
  kind === 'step' || kind === 'transaction' || kind === 'undo';
