// One policy, or one way of calling, beside the peer's nearest match.
import assert from 'node:assert/strict';
import * as cockatiel from 'cockatiel';
import { LRUCache } from 'lru-cache';
import * as trysail from 'trysail';
import { nanosecondsPerCall } from './timing.js';

const [contender = '', feature = '', ending = 'success'] = process.argv.slice(2);
const failure = new Error('down');
const work = ending === 'success' ? async () => 1 : () => Promise.reject<number>(failure);
const { handleAll } = cockatiel;
const NEVER_OPENS = 2 ** 40;

const ours = (policy: trysail.Policy<number, number>, options?: trysail.RunOptions<number>) => () =>
  policy.run(work, options);
const theirs = (policy: cockatiel.IPolicy<cockatiel.IDefaultPolicyContext, number>) => () =>
  policy.execute(work);
const theirTimeout = () =>
  theirs(
    cockatiel.timeout(60_000, {
      strategy: cockatiel.TimeoutStrategy.Aggressive,
      abortOnReturn: false,
    }),
  );
const bare = () => work;

type Make = () => () => Promise<unknown>;
const features: Record<string, [Make, Make]> = {
  timeout: [() => ours(trysail.timeout('1m')), theirTimeout],
  retry: [
    () => ours(trysail.retry({ idempotent: true, attempts: 1 })),
    () => theirs(cockatiel.retry(handleAll, { maxAttempts: 0 })),
  ],
  circuitBreaker: [
    () => ours(trysail.circuitBreaker({ consecutiveFailures: NEVER_OPENS })),
    () =>
      theirs(
        cockatiel.circuitBreaker(handleAll, {
          halfOpenAfter: 1000,
          breaker: new cockatiel.ConsecutiveBreaker(NEVER_OPENS),
        }),
      ),
  ],
  bulkhead: [() => ours(trysail.bulkhead({ running: 100 })), () => theirs(cockatiel.bulkhead(100))],
  'bulkhead, queued': [
    () => ours(trysail.bulkhead({ running: 5, queued: 100 })),
    () => theirs(cockatiel.bulkhead(5, 100)),
  ],
  fallback: [() => ours(trysail.fallback(1)), () => theirs(cockatiel.fallback(handleAll, 1))],
  settle: [
    () => {
      const policy = trysail.timeout('1m');
      return async () => (await policy.settle(work)).ok === (ending === 'success') && 1;
    },
    theirTimeout,
  ],
  wrap: [() => trysail.timeout('1m').wrap(work), theirTimeout],
  'cache hit': [
    () => ours(trysail.cache<number>({ ttl: '1h' }), { cacheKey: 'a' }),
    () => {
      const cache = new LRUCache<string, number>({
        max: 10_000,
        ttl: 3_600_000,
        fetchMethod: work,
      });
      return () => cache.fetch('a');
    },
  ],
  adaptiveLimit: [() => ours(trysail.adaptiveLimit({ min: 100, initial: 100 })), bare],
  hedge: [() => ours(trysail.hedge({ after: '1m', idempotent: true })), bare],
  partitioned: [
    () =>
      ours(
        trysail.partitioned(() => trysail.bulkhead({ running: 100 })),
        { partition: 'a' },
      ),
    bare,
  ],
  definePolicy: [() => ours(trysail.definePolicy((call, next) => next(call))), bare],
  standard: [() => ours(trysail.standard({ idempotent: true })), bare],
};

const call = features[feature]?.[contender === 'trysail' ? 0 : 1]();
assert(call);
const caught = (): Promise<unknown> => call().catch((error) => error === failure && 1);
console.log(await nanosecondsPerCall(50, ending === 'success' ? call : caught, 1));
process.exit();
