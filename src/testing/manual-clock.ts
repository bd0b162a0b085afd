import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock, Timer } from '../core/clock.js';
import { type Duration, parseDuration } from '../core/duration.js';

/** A clock that moves only when told to. */
export interface ManualClock extends Clock {
  /** Moves time on, firing each timer at its own instant and letting promises settle in between. */
  advance(by: Duration): Promise<void>;
  /** How many timers would keep a process alive. */
  pendingTimers(): number;
}

interface Entry {
  readonly dueAt: number;
  readonly callback: () => void;
  keepsAlive: boolean;
}

/** Makes a clock for tests. `now()` starts at 0, and `wallTime()` at `start` (default: 1970). */
export function manualClock(start: Date | number = 0): ManualClock {
  let now = 0;
  const waiting = new Set<Entry>();

  const earliest = (until: number): Entry | undefined => {
    let first: Entry | undefined;
    for (const entry of waiting) {
      if (entry.dueAt <= until && (!first || entry.dueAt < first.dueAt)) first = entry;
    }
    return first;
  };

  return {
    now: () => now,
    wallTime: () => Number(start) + now,
    pendingTimers: () => [...waiting].filter((entry) => entry.keepsAlive).length,

    setTimer(callback, delay): Timer {
      const entry: Entry = { dueAt: now + Math.max(0, delay), callback, keepsAlive: true };
      waiting.add(entry);
      return {
        cancel: () => void waiting.delete(entry),
        ref: () => void (entry.keepsAlive = true),
        unref: () => void (entry.keepsAlive = false),
      };
    },

    async advance(by) {
      const until = now + parseDuration(by, 'advance: the time');
      await nextTurn();
      for (let entry = earliest(until); entry; entry = earliest(until)) {
        waiting.delete(entry);
        now = Math.max(now, entry.dueAt);
        entry.callback();
        await nextTurn();
      }
      now = Math.max(now, until);
    },
  };
}
