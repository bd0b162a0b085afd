import { formatDuration } from '../../core/duration.js';
import type { Rate } from '../../policies/rate-limit/store.js';
import { HEADER } from '../../wire/headers.js';
import { type Answer, problem } from '../../wire/problem.js';
import { RateLimitFields } from './fields.js';

/** A rate, with all that is the same for each request under it. */
export interface Quota extends Rate {
  readonly fields: RateLimitFields;
  readonly tooMany: Answer;
}

/** A service has a few plans. If `limit(request)` answers many numbers instead, they are not all kept. */
const MOST_KEPT = 256;

/** Gives the quota for each limit that one middleware meets. */
export function quotas(name: string, per: number): (limit: number) => Quota {
  const kept = new Map<number, Quota>();
  return (limit) => {
    const known = kept.get(limit);
    if (known) return known;
    const tooMany = problem(
      429,
      'RATE_LIMITED',
      `The limit is ${limit} requests in ${formatDuration(per)}, so this one was not run. Try again after the time in Retry-After.`,
      { headers: { [HEADER.outcome]: 'not-run' } },
    );
    const quota = { limit, per, tooMany, fields: new RateLimitFields(name, { limit, per }) };
    if (kept.size === MOST_KEPT) kept.clear();
    kept.set(limit, quota);
    return quota;
  };
}
