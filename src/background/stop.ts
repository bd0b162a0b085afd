import type { Clock } from '../core/clock.js';

/** How long a part that is stopping waits for its own last statements, such as giving a lease back. */
export const CLEANUP_TIMEOUT = 1000;

/**
 * Waits for `stopping`, but for no longer than `limit` milliseconds, and says whether it ended in
 * time. What is left goes on unwatched, so it must be safe to leave undone. Never rejects.
 */
export function stopWithin(
  clock: Clock,
  limit: number,
  stopping: Promise<unknown> | undefined,
): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = clock.setTimer(() => resolve(false), Math.max(0, limit));
    void Promise.allSettled([stopping]).then(() => {
      timer.cancel();
      resolve(true);
    });
  });
}
