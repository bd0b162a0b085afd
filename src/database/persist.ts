import { backoffRule } from '../core/backoff.js';
import type { Clock } from '../core/clock.js';
import { type Scope, sleep } from '../core/scope.js';
import { isTransient, ownCodeOf } from './errors.js';

const resendBackoff = backoffRule({ initial: 5, max: 500 })(undefined, 'backoff');

/** Sends again through an outage, until `scope` is aborted, so that finished work is not thrown away with it. */
export async function persist<Result>(
  clock: Clock,
  scope: Scope,
  send: () => Promise<Result | 'busy'>,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    try {
      const result = await send();
      if (result !== 'busy') return result;
    } catch (error) {
      if (!isTransient(error) || ownCodeOf(error) === 'DATABASE_CLOSED') throw error;
    }
    await sleep(clock, resendBackoff(failures), scope);
  }
}
