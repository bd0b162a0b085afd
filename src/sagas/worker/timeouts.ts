import { LRUCache } from 'lru-cache';
import type { Clock } from '../../core/clock.js';
import type { Logger } from '../../core/logger.js';
import { type Timeout, timeout } from '../../policies/timeout/timeout.js';

/** Gives one timeout policy for each duration, so that steps share its timer. */
export function sharedTimeouts(clock: Clock, logger: Logger): (duration: number) => Timeout {
  const policies = new LRUCache<number, Timeout>({
    max: 64,
    memoMethod: (duration) => timeout(duration, { name: 'saga step', clock, logger }),
  });
  return (duration) => policies.memo(duration);
}
