import { rule } from '../../core/options.js';

/** At most `limit` permits in any `per` milliseconds. */
export interface Rate {
  readonly limit: number;
  readonly per: number;
}

/** The answer to a request for one permit. */
export interface Permit {
  readonly allowed: boolean;
  /** Permits left after this one. */
  readonly remaining: number;
  /** Milliseconds until a used permit comes free; when denied, until one can be had. */
  readonly resetAfter: number;
}

/** Rate limit state that instances share. `redisStore` from `trysail/redis` is one. */
export interface RateLimitStore {
  /** Takes a permit atomically, by the store's own time. */
  takePermit(limiter: string, partition: string, rate: Rate): Promise<Permit>;
}

export const permitRule = rule<Permit>('{ allowed, remaining, resetAfter }', (answer) => {
  const {
    allowed,
    remaining = Number.NaN,
    resetAfter = Number.NaN,
  } = (answer ?? {}) as Partial<Permit>;
  return typeof allowed === 'boolean' && Number.isFinite(remaining + resetAfter);
});
