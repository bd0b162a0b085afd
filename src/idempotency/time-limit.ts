import type { Clock } from '../core/clock.js';
import { formatDuration } from '../core/duration.js';
import { stackless, TimeoutError } from '../core/errors.js';
import type { Eventually, IdempotencyStore } from './store.js';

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
  function within<Value>(answer: Eventually<Value>, undo?: () => unknown): Eventually<Value> {
    if (!(answer instanceof Promise)) return answer;
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        timer.cancel();
        reject(error);
        // If the undoing fails too, the key lapses into doubt, which is the safe side.
        if (undo) answer.then(undo, undo).catch(() => {});
        undo = undefined;
      };
      const timer = clock.setTimer(() => fail(storeTimedOut(limit)), limit);
      answer.then((value) => {
        timer.cancel();
        resolve(value);
      }, fail);
    });
  }

  return {
    // A claim may land though its answer is late or lost, and its handler will never run.
    claim: (claim) => within(store.claim(claim), () => store.release(claim)),
    read: (id) => within(store.read(id)),
    takeOver: (claim, token) => within(store.takeOver(claim, token)),
    renew: (claim) => within(store.renew(claim)),
    complete: (claim, response) => within(store.complete(claim, response)),
    release: (claim) => within(store.release(claim)),
  };
}
