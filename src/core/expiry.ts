import type { Clock, Timer } from './clock.js';

/** A timer that is this late has waited for a stalled event loop. */
const STALL = 10;
const LONGEST_GRACE = 100;

/**
 * A timer for a time limit. An answer that arrived in time during a stall is still unread when the stall
 * ends, and may take several turns of the event loop to read. So a late timer waits once more, briefly.
 */
export function setExpiry(clock: Clock, expire: (asOf: number) => void, delay: number): Timer {
  const dueAt = clock.now() + Math.max(0, delay);
  let keepsAlive = true;
  let timer = clock.setTimer(() => {
    const now = clock.now();
    if (now - dueAt < STALL) return expire(now);
    timer = clock.setTimer(() => expire(now), Math.min(now - dueAt, LONGEST_GRACE));
    if (!keepsAlive) timer.unref();
  }, delay);
  return {
    cancel: () => timer.cancel(),
    ref() {
      keepsAlive = true;
      timer.ref();
    },
    unref() {
      keepsAlive = false;
      timer.unref();
    },
  };
}
