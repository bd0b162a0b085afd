import type { Clock } from '../core/clock.js';
import { formatDuration } from '../core/duration.js';
import { stackless, TimeoutError } from '../core/errors.js';
import { TimeLimit } from '../core/within.js';
import type { Claim, Eventually, IdempotencyStore } from './store.js';

/** The error for a store that has not answered. */
export function storeTimedOut(limit: number): TimeoutError {
  return stackless(
    TimeoutError,
    `The idempotency store did not answer within ${formatDuration(limit)}. Check its health, or raise storeTimeout.`,
    { code: 'TIMEOUT', outcome: 'unknown' },
  );
}

/** A store whose calls fail after `limit` milliseconds, and whose failed claims leave nothing behind. */
export function timeLimited(
  store: IdempotencyStore,
  limit: number,
  clock: Clock,
): IdempotencyStore {
  const timeLimit = new TimeLimit(clock, limit, () => storeTimedOut(limit));

  function within<Value>(answer: Eventually<Value>, claim?: Claim): Eventually<Value> {
    if (!(answer instanceof Promise)) return answer;
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        reject(error);
        if (!claim) return;
        // A claim may land though its answer is late or lost, and its handler will never run. If
        // this fails too, the key lapses into doubt, which is the safe side.
        const release = (): Eventually<void> => store.release(claim);
        answer.then(release, release).catch(() => {});
      };
      timeLimit.watch(answer, resolve, fail);
    });
  }

  return {
    claim: (claim) => within(store.claim(claim), claim),
    read: (id) => within(store.read(id)),
    takeOver: (claim, token) => within(store.takeOver(claim, token)),
    renew: (claim) => within(store.renew(claim)),
    complete: (claim, response) => within(store.complete(claim, response)),
    release: (claim) => within(store.release(claim)),
  };
}
