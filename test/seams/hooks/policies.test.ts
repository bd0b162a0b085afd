import {
  type AnyPolicy,
  bulkhead,
  type CacheStore,
  cache,
  circuitBreaker,
  definePolicy,
  fallback,
  gather,
  type PolicyCall,
  partitioned,
  pipeline,
  type RunOptions,
  rateLimit,
  retry,
  timeout,
} from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect } from 'vitest';
import { failing, failingWith, never, track } from '../../policies/scenario.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

type Make = (environment: { clock: any; logger: any }, hook: any) => AnyPolicy;

/** Makes one call through a bulkhead and a timeout, and checks that it ends and gives its slot back. */
async function call(
  stage: Stage,
  make: Make,
  action: (call: any) => unknown,
  options?: RunOptions<never>,
) {
  const clock = manualClock();
  const environment = { clock, logger: stage.logger };
  const slots = bulkhead({ running: 2, ...environment });
  const policy = pipeline(slots, timeout('1m', environment), make(environment, stage.hook));
  stage.reenter = () => policy.run(() => 'inner' as never, { cacheKey: 'inner' });
  const result = track(policy.settle(action as never, options));
  // An async hook takes turns of the event loop, and no time.
  for (const time of [0, 0, 0, 0, 0, '3m'] as const) await clock.advance(time);
  expect(result.done).toBe(true);
  expect(slots.stats().running).toBe(0);
  const settled = result.value!;
  if (!settled.ok) stage.report(settled.error);
  return settled.ok ? settled.value : settled.outcome;
}

const once: Make = (environment) => retry({ idempotent: false, ...environment });
const lostOnce = () => failingWith(new Error('lost')).action;

const store: CacheStore = {
  readEntry: async () => ({ found: undefined, version: '1' }),
  writeEntry: async () => true,
  invalidateEntry: async () => '2',
};
const cacheWith =
  (method: keyof CacheStore): Make =>
  (environment, hook) =>
    cache({ name: 'views', ttl: '1m', store: { ...store, [method]: hook }, ...environment });

const rows: Hook[] = [
  {
    name: 'Policy.run',
    kind: 'awaited',
    good: () => 'done',
    nonsense: [],
    play: (stage) => call(stage, once, stage.hook),
  },
  {
    name: 'Policy.wrap',
    kind: 'awaited',
    good: () => ({ idempotent: true }),
    unlimited: "It runs before the call starts, so the wait is the caller's own.",
    async play(stage) {
      const policy = retry({ idempotent: false, backoff: { initial: 0 } });
      stage.reenter = () => policy.run(() => {});
      return policy.wrap(lostOnce(), stage.hook)();
    },
  },
  {
    name: 'RunOptions.classify',
    kind: 'sync',
    good: () => 'not-run',
    nonsense: ['not run', true, null],
    play: (stage) => call(stage, once, lostOnce(), { classify: stage.hook }),
  },
  {
    name: 'RunOptions.verify',
    kind: 'awaited',
    good: () => ({ state: 'done', value: 'found' }),
    nonsense: [true, 'absent', { state: 'missing' }, undefined],
    async play(stage) {
      const { action, calls } = failingWith(new Error('lost'));
      const seen = await call(stage, once, action, { verify: stage.hook });
      expect(calls).toHaveLength(1);
      return seen;
    },
  },
  {
    name: 'Call.onAbort',
    kind: 'listener',
    good() {},
    play: (stage) => call(stage, once, (given) => given.onAbort(stage.hook) && never()),
  },
  {
    name: 'Emits.on',
    kind: 'listener',
    good() {},
    play: (stage) =>
      call(
        stage,
        (environment, hook) => {
          const breaker = circuitBreaker({ consecutiveFailures: 1, ...environment });
          breaker.on('stateChanged', hook);
          return breaker;
        },
        failing(),
      ),
  },
  {
    name: 'RetryOptions.whenError',
    kind: 'sync',
    good: () => true,
    nonsense: ['yes', undefined],
    play: (stage) =>
      call(stage, (rest, whenError) => retry({ idempotent: true, whenError, ...rest }), lostOnce()),
  },
  {
    name: 'RetryOptions.whenResult',
    kind: 'sync',
    good: (result) => result === 1,
    play: (stage) =>
      call(
        stage,
        (rest, whenResult) => retry({ idempotent: true, whenResult, ...rest }),
        ({ attempt }) => attempt,
      ),
  },
  {
    name: 'BackoffOptions.random',
    kind: 'sync',
    good: () => 0.5,
    nonsense: [Number.NaN, 100, '1'],
    async play(stage) {
      stage.reenter = () => timeout('1s').run(() => {});
      const make: Make = (rest, random) =>
        retry({ idempotent: true, backoff: { random }, ...rest });
      return call(stage, make, lostOnce());
    },
  },
  {
    name: 'FallbackOptions.whenError',
    kind: 'sync',
    good: () => true,
    play: (stage) =>
      call(stage, (rest, whenError) => fallback('stand-in', { whenError, ...rest }), failing()),
  },
  {
    name: 'fallback.make',
    kind: 'awaited',
    good: () => 'stand-in',
    nonsense: [],
    play: (stage) => call(stage, (rest, make) => fallback(make, rest), failing()),
  },
  {
    name: 'definePolicy.handle',
    kind: 'awaited',
    good: (given: PolicyCall, next) => next(given),
    nonsense: [],
    play: (stage) =>
      call(
        stage,
        (rest, handle) => definePolicy(handle, rest),
        () => 'done',
      ),
  },
  {
    name: 'partitioned.make',
    kind: 'sync',
    good: () => circuitBreaker(),
    play: (stage) =>
      call(
        stage,
        (rest, make) => partitioned(make, rest),
        () => 'done',
      ),
  },
  {
    name: 'gather.actions',
    kind: 'awaited',
    good: () => 1,
    nonsense: [],
    async play(stage) {
      const clock = manualClock();
      stage.reenter = () => gather({ inner: () => 3 }, { timeout: '1s' });
      const gathered = gather({ own: stage.hook, other: () => 2 }, { timeout: '1s', clock });
      await clock.advance(0);
      await clock.advance('1s');
      const { values, failures } = await gathered;
      if (failures.own) stage.report(failures.own);
      expect(values.other).toBe(2);
      return values;
    },
  },
  {
    name: 'RateLimitStore.takePermit',
    kind: 'awaited',
    good: () => ({ allowed: false, remaining: 0, resetAfter: 1000 }),
    nonsense: [undefined, true, { allowed: 'no' }, { allowed: false }],
    play: (stage) =>
      call(
        stage,
        (rest, takePermit) => rateLimit({ limit: 1, per: '1s', store: { takePermit }, ...rest }),
        () => 'done',
      ),
  },
  ...(['readEntry', 'writeEntry'] as const).map(
    (method): Hook => ({
      name: `CacheStore.${method}`,
      kind: 'awaited',
      good: store[method],
      nonsense: [undefined, { found: { json: '{', age: 0 }, version: '1' }, { found: 1 }],
      async play(stage) {
        const seen = await call(stage, cacheWith(method), () => 7, { cacheKey: 'post' });
        expect(seen).toBe(7);
        return seen;
      },
    }),
  ),
  {
    name: 'CacheStore.invalidateEntry',
    kind: 'awaited',
    good: () => '2',
    async play(stage) {
      const clock = manualClock();
      const views: any = cacheWith('invalidateEntry')({ clock, logger: stage.logger }, stage.hook);
      stage.reenter = () => views.invalidate('inner');
      const dropped = views.invalidate('post');
      await clock.advance(0);
      await clock.advance('1m');
      return dropped;
    },
  },
];

describeHooks(rows);
