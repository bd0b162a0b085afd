import type { Clock } from '../../core/clock.js';
import { formatDuration } from '../../core/duration.js';
import { TimeoutError } from '../../core/errors.js';

/** Rejects `limit` milliseconds after `startedAt`, even if `work` ignores its signal. */
export function withinTime(
  clock: Clock,
  limit: number,
  startedAt: number,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const controller = new AbortController();
    const expire = (): void => {
      const error = new TimeoutError(
        `The handler ran for longer than ${formatDuration(limit)}. Raise handlerTimeout if it needs more.`,
        { code: 'TIMEOUT', outcome: 'unknown' },
      );
      reject(error);
      controller.abort(error);
    };
    const timer = clock.setTimer(expire, startedAt + limit - clock.now());
    void work(controller.signal)
      .then(resolve, reject)
      .finally(() => timer.cancel());
  });
}
