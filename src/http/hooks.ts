import type { Attempt } from '../core/attempt.js';
import { RejectedError } from '../core/errors.js';
import { isThenable } from '../core/guard.js';

/** A hook that hangs must not hold its attempt's place in the bulkhead for ever. */
export function untilAbort<Value>(call: Attempt, answer: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    call.onAbort(reject);
    answer.then(resolve, reject);
  });
}

/** The error for a hook that failed before the request was sent. It blames no server. */
export function hookFailed(hook: string, cause: unknown): RejectedError {
  const message = `${hook} threw, so the request was not sent. Its error is the cause.`;
  return new RejectedError(message, { code: 'HOOK_FAILED', outcome: 'not-run', cause });
}

/** For a hook that answers through a callback. Written with `async`, it fails by rejecting. */
export function onRejection(returned: unknown, fail: (error: unknown) => void): void {
  if (isThenable(returned)) Promise.resolve(returned).catch(fail);
}
