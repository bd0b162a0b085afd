import type { Clock } from '../core/clock.js';
import { formatDuration } from '../core/duration.js';
import { stackless, TimeoutError } from '../core/errors.js';
import { isThenable } from '../core/guard.js';
import { flag, type Rule, rule, unchecked } from '../core/options.js';
import { TimeLimit } from '../core/within.js';
import type { Claim, Eventually, IdempotencyStore, KeyRecord, StoredResponse } from './store.js';

/** The error for a store that has not answered. */
function storeTimedOut(limit: number): TimeoutError {
  return stackless(
    TimeoutError,
    `The idempotency store did not answer within ${formatDuration(limit)}. Check its health, or raise storeTimeout.`,
    { code: 'TIMEOUT', outcome: 'unknown' },
  );
}

function poolTimedOut(waited: number): TimeoutError {
  return stackless(
    TimeoutError,
    `A request waited ${formatDuration(waited)} for a database connection. Raise maxConnections, or shorten the transactions that hold them.`,
    { code: 'TIMEOUT', outcome: 'unknown' },
  );
}

/**
 * Asked each time that `limit` passes with no answer: the error to give up with, or nothing to wait on.
 * A queue for the pool is not the store's fault, and may last for `poolWait`.
 */
export function overdue(waited: number, limit: number, poolWait: number): TimeoutError | undefined {
  if (poolWait === 0) return storeTimedOut(limit);
  return waited < poolWait ? undefined : poolTimedOut(waited);
}

const LATE = Symbol('late');
const FIRST_WAIT = 100;

const isRecord = (value: unknown): boolean =>
  typeof (value as KeyRecord | undefined)?.token === 'string';

const claimed = rule<'claimed' | 'full' | KeyRecord>(
  "'claimed', 'full' or the key's record",
  (value) => value === 'claimed' || value === 'full' || isRecord(value),
);

const found = rule<KeyRecord | undefined>(
  "the key's record or undefined",
  (value) => value === undefined || isRecord(value),
);

/**
 * Makes any store, which may be a user's, safe to rely on. A call rejects if it throws, takes longer
 * than `limit` milliseconds or answers nonsense, and a claim that fails leaves nothing behind.
 */
export function guarded(
  store: IdempotencyStore,
  limit: number,
  clock: Clock,
  poolWait?: (lately: number) => number,
): IdempotencyStore {
  const timeLimit = new TimeLimit(clock, limit, () => LATE);

  function guard<First, Second, Value>(
    name: string,
    call: (first: First, second: Second) => unknown,
    check: Rule<Value>,
    undo?: (first: First) => unknown,
  ): (first: First, second?: Second) => Eventually<Value> {
    const label = `The answer of the idempotency store's ${name}`;
    return (first, second) => {
      let answer: unknown;
      try {
        answer = call(first, second as Second);
        if (!isThenable(answer)) return check(answer, label);
      } catch (error) {
        answer = Promise.reject(error);
      }
      const promised = Promise.resolve(answer);
      return new Promise((resolve, reject) => {
        const fail = (error: unknown): void => {
          reject(error);
          const undoIt = (): unknown => undo?.(first);
          promised.then(undoIt, undoIt).catch(() => {});
        };
        const succeed = (value: unknown): void => {
          try {
            resolve(check(value, label));
          } catch (error) {
            fail(error);
          }
        };
        let waited = 0;
        const failOrWait = (error: unknown): void => {
          if (error !== LATE) return fail(error);
          // Renewals have connections of their own.
          const allowed = name === 'renew' ? 0 : (poolWait?.(limit) ?? 0);
          const late = overdue((waited += limit), limit, allowed);
          if (late) fail(late);
          else timeLimit.watch(promised, succeed, failOrWait);
        };
        timeLimit.watch(promised, succeed, failOrWait);
      });
    };
  }

  // A claim may land though its answer is late or lost, and its handler will never run. What lost
  // the answer often fails the first release too. If all fail, the key lapses into doubt: the safe side.
  async function withdraw(claim: Claim, wait = FIRST_WAIT): Promise<void> {
    try {
      await store.release(claim);
    } catch {
      if (wait < claim.lease) clock.setTimer(() => void withdraw(claim, wait * 4), wait).unref();
    }
  }

  return {
    claim: guard('claim', (claim: Claim) => store.claim(claim), claimed, withdraw),
    read: guard('read', (id: string) => store.read(id), found),
    takeOver: guard(
      'takeOver',
      (claim: Claim, token: string) => store.takeOver(claim, token),
      flag,
    ),
    renew: guard('renew', (claim: Claim) => store.renew(claim), flag),
    complete: guard(
      'complete',
      (claim: Claim, response: StoredResponse) => store.complete(claim, response),
      flag,
    ),
    release: guard('release', (claim: Claim) => store.release(claim), unchecked<void>),
  };
}
