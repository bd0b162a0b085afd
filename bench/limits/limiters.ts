import { Redis } from 'ioredis';
import { RateLimiterMemory, RateLimiterRedis } from 'rate-limiter-flexible';
import { rateLimit } from 'trysail';
import { redisStore } from 'trysail/redis';
import { environmentRules } from '../../src/core/environment.js';
import { readOptions } from '../../src/core/options.js';
import { Permits, permitRules } from '../../src/policies/rate-limit/permits.js';

export const POLICY = 'Trysail rateLimit policy';
export const PERMITS = 'Trysail, as the middleware calls it';
export const PEER = 'rate-limiter-flexible';

/** Asks for a permit. A denial is a rejection, or a result whose `allowed` is false. */
export type Take = (key: string) => unknown;

const WINDOW_SECONDS = 60;
const action = (): boolean => true;

/** Each makes a limiter of `limit` a minute, on Redis if given a URL. */
export const limiters: Record<string, (limit: number, url?: string) => Take> = {
  [PERMITS](limit, url) {
    const rules = { ...permitRules, ...environmentRules };
    const settings = readOptions('benchmark', optionsFor(limit, url), rules);
    const permits = new Permits('benchmark', settings, settings, stop);
    return (key) => permits.take(key);
  },
  [POLICY](limit, url) {
    const policy = rateLimit(optionsFor(limit, url));
    policy.on('storeFailed', ({ error }) => stop(error));
    return (partition) => policy.run(action, { partition });
  },
  [PEER](points, url) {
    const options = { points, duration: WINDOW_SECONDS };
    const limiter = url
      ? new RateLimiterRedis({ ...options, storeClient: new Redis(url) })
      : new RateLimiterMemory(options);
    return (key) => limiter.consume(key);
  },
};

function optionsFor(limit: number, url: string | undefined) {
  return { limit, per: WINDOW_SECONDS * 1000, store: url ? redisStore(new Redis(url)) : undefined };
}

/** Falling back to memory would flatter the figure. */
function stop(error: unknown): never {
  console.error(error);
  process.exit(1);
}
