import type { Backoff } from '../../../core/backoff.js';
import type { Position } from './cursor.js';

/**
 * What a key with events waiting in the database is waiting for.
 * - `'gap'`: an event that has not arrived.
 * - `'ready'`: any instance with room.
 * - `'queued'`: the instance that has read its events.
 * - `'running'`: a handler whose start was recorded first.
 * - `'retrying'`: the next attempt at an event that failed.
 * - `'conflict'`: an operator, as the producer has issued a number twice.
 */
export type KeyState = 'gap' | 'ready' | 'queued' | 'running' | 'retrying' | 'conflict';

/** The part of a cursor that says why its key waits. Times are by the database's clock. */
export interface Wait {
  /** The highest sequence known to exist, from parked events or the producer's word. */
  readonly head: number;
  readonly state: KeyState | null;
  /** When any instance should look at the key again. */
  readonly dueAt: number | null;
  /** Since when it has needed a person. */
  readonly blockedAt: number | null;
  readonly attempts: number;
  /** How many runs of the next event ended with their process. */
  readonly crashes: number;
  readonly error: string | null;
  /** The token of the run that is `'running'`. Its column is `turn`. */
  readonly hold: string | null;
}

/** A row of `trysail.cursors`. */
export interface Cursor extends Position, Wait {
  readonly key: string;
}

/** A key that waits for nothing. */
export const CLEAR: Omit<Wait, 'head'> = {
  state: null,
  dueAt: null,
  blockedAt: null,
  attempts: 0,
  crashes: 0,
  error: null,
  hold: null,
};

/** The cursor of a key that has had no event. */
export function newCursor(key: string): Cursor {
  const position = { sequence: 0, eventId: null, latest: 0, recent: '', first: null };
  return { ...CLEAR, ...position, key, head: 0, fence: null, nextId: null };
}

/** The consumer's options that decide how long keys wait. */
export interface RetrySettings {
  readonly attempts: number;
  readonly backoff: Backoff;
  readonly retryBlockedEvery: number;
  readonly handlerTimeout: number;
  readonly gapTimeout: number;
}

/** A run of an event that did not succeed. */
export interface Failure {
  readonly sequence: number;
  readonly message: string;
  /** True if no retry by this code can help, so that the key is reported at once. */
  readonly hopeless: boolean;
}

/** Spends an attempt, and sets the time of the next. */
export function afterFailure(
  wait: Wait,
  failure: Failure,
  now: number,
  settings: RetrySettings,
): Wait {
  const attempts = wait.attempts + 1;
  const spent = attempts >= settings.attempts;
  const wasBlocked = wait.state === 'gap' ? null : wait.blockedAt;
  return {
    head: wait.head,
    state: 'retrying',
    dueAt: now + (spent ? settings.retryBlockedEvery : settings.backoff(attempts)),
    blockedAt: wasBlocked ?? (spent || failure.hopeless ? now : null),
    attempts,
    crashes: 0,
    error: failure.message,
    hold: null,
  };
}

/** Accounts for a recorded run that never reported back. */
export function afterCrash(cursor: Cursor, now: number, settings: RetrySettings): Wait {
  const crashes = cursor.crashes + 1;
  // The first may have been a neighbour's fault, or an outage. Later runs are made one at a time.
  if (crashes === 1) return { ...cursor, state: 'ready', dueAt: now, crashes, hold: null };
  const message = 'The process died or froze while handling this event.';
  const failure = { sequence: cursor.sequence + 1, message, hopeless: false };
  return { ...afterFailure(cursor, failure, now, settings), crashes };
}

/** Starts waiting for a missing event, or notes that the wait has gone on too long. */
export function inGap(wait: Wait, now: number, settings: RetrySettings): Wait {
  if (wait.state !== 'gap') {
    return { ...CLEAR, head: wait.head, state: 'gap', dueAt: now + settings.gapTimeout };
  }
  if (!isDue(wait, now)) return wait;
  return { ...wait, dueAt: now + settings.retryBlockedEvery, blockedAt: wait.blockedAt ?? now };
}

export function isDue(wait: Wait, now: number): boolean {
  return wait.dueAt !== null && wait.dueAt <= now;
}
