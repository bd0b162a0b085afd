// One policy, or one way of calling, beside the peer's nearest match.

import assert from 'node:assert/strict';
import * as cockatiel from 'cockatiel';
import { LRUCache } from 'lru-cache';
import * as trysail from 'trysail';
import { SCALE } from '../size.js';
import { nanosecondsPerCall } from './timing.js';

const [contender = '', feature = '', ending = 'success'] = process.argv.slice(2);
const failure = new Error('down');
const work = ending === 'success' ? async () => 1 : () => Promise.reject<number>(failure);
const { handleAll } = cockatiel;
const NEVER_OPENS = 2 ** 40;
const [CALLERS, ROOM, FEW] = [50 * SCALE, 100 * SCALE, 5 * SCALE];
const KEYS = Array.from({ length: 1000 * SCALE }, (_, index) => `user:${index}:profile`);
let calls = 0;
const nextKey = (): string => KEYS[calls++ % KEYS.length] as string;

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
const caches = (keyOf: () => string): [Make, Make] => [
  () => {
    const cache = trysail.cache<number>({ ttl: '1h' });
    return () => cache.run(work, { cacheKey: keyOf() });
  },
  () => {
    const cache = new LRUCache<string, number>({ max: 10_000, ttl: 3_600_000, fetchMethod: work });
    return () => cache.fetch(keyOf());
  },
];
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
  bulkhead: [
    () => ours(trysail.bulkhead({ running: ROOM })),
    () => theirs(cockatiel.bulkhead(ROOM)),
  ],
  'bulkhead, queued': [
    () => ours(trysail.bulkhead({ running: FEW, queued: ROOM })),
    () => theirs(cockatiel.bulkhead(FEW, ROOM)),
  ],
  fallback: [() => ours(trysail.fallback(1)), () => theirs(cockatiel.fallback(handleAll, 1))],
  'fallback to another call': [
    () => ours(trysail.fallback(() => Promise.resolve(1))),
    () => theirs(cockatiel.fallback(handleAll, () => Promise.resolve(1))),
  ],
  settle: [
    () => {
      const policy = trysail.timeout('1m');
      return async () => (await policy.settle(work)).ok === (ending === 'success') && 1;
    },
    theirTimeout,
  ],
  wrap: [() => trysail.timeout('1m').wrap(work), theirTimeout],
  'cache hit': caches(nextKey),
  'cache miss': caches(() => `user:${calls++}:profile`),
  adaptiveLimit: [() => ours(trysail.adaptiveLimit({ min: ROOM, initial: ROOM })), bare],
  hedge: [() => ours(trysail.hedge({ after: '1m', idempotent: true })), bare],
  partitioned: [
    () =>
      ours(
        trysail.partitioned(() => trysail.bulkhead({ running: ROOM })),
        { partition: 'a' },
      ),
    bare,
  ],
  definePolicy: [() => ours(trysail.definePolicy((call, next) => next(call))), bare],
  standard: [
    () =>
      ours(
        trysail.standard({
          idempotent: false,
          circuitBreaker: { consecutiveFailures: NEVER_OPENS },
        }),
      ),
    bare,
  ],
  'gather of three': [
    () => async () => {
      const { values, failures } = await trysail.gather(
        { a: work, b: work, c: work },
        { timeout: '1m' },
      );
      return values.c ?? (failures.c === failure && 1);
    },
    () => async () => (await Promise.allSettled([work(), work(), work()])).length - 2,
  ],
};

const call = features[feature]?.[contender === 'trysail' ? 0 : 1]();
assert(call);
const caught = (): Promise<unknown> => call().catch((error) => error === failure && 1);
console.log(await nanosecondsPerCall(CALLERS, ending === 'success' ? call : caught, 1));
process.exit();
