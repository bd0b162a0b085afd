import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import * as trysail from 'trysail';
import { type ManualClock, manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { recordingLogger } from './scenario.js';

type Shared = { clock: ManualClock; logger: trysail.Logger };

const makers: Record<string, (size: number, shared: Shared) => trysail.AnyPolicy> = {
  timeout: (size, shared) => trysail.timeout(size * 10, shared),
  retry: (size, shared) =>
    trysail.retry({
      ...shared,
      idempotent: true,
      attempts: size,
      backoff: { initial: 7, jitter: false },
    }),
  breaker: (size, shared) =>
    trysail.circuitBreaker({ ...shared, consecutiveFailures: size, openFor: 30 }),
  bulkhead: (size, shared) =>
    trysail.bulkhead({ ...shared, running: size, queued: 2, maxWait: 25 }),
  adaptive: (size, shared) => trysail.adaptiveLimit({ ...shared, initial: size, queued: 2 }),
  rateLimit: (size, shared) => trysail.rateLimit({ ...shared, limit: size, per: 20, maxWait: 30 }),
  fallback: (size, shared) =>
    trysail.fallback(size % 2 ? () => 'stand-in' : async () => 'stand-in', shared),
  cache: (size, shared) =>
    trysail.cache({ ...shared, ttl: size * 5, staleWhileRevalidate: 10, loadTimeout: 50 }),
  hedge: (size, shared) => trysail.hedge({ ...shared, after: size * 5, attempts: 3 }),
  partitioned: (size, shared) =>
    trysail.partitioned(() => trysail.bulkhead({ ...shared, running: size })),
  custom: (_, shared) => trysail.definePolicy(async (call, next) => next(call), shared),
};

const layer = fc.record({
  kind: fc.constantFrom(...Object.keys(makers)),
  size: fc.integer({ min: 1, max: 4 }),
});
const step = fc.record({
  ends: fc.constantFrom('success', 'not-run', 'refused', 'unknown'),
  takes: fc.constantFrom(0, 0, 5, 10, 20, 60),
  heedsAbort: fc.boolean(),
});
const plan = fc.record({
  startsAt: fc.nat(60),
  abortsAfter: fc.option(fc.nat(40), { freq: 2 }),
  idempotent: fc.boolean(),
  steps: fc.array(step, { minLength: 1, maxLength: 3 }),
});
type Plan = typeof plan extends fc.Arbitrary<infer Value> ? Value : never;

/** Makes one planned call, and records what its action did. */
function play(policy: trysail.AnyPolicy, clock: ManualClock, planned: Plan, index: number) {
  const controller = new AbortController();
  const seen = {
    planned,
    controller,
    replies: 0,
    effects: 0,
    lateReply: false,
    result: undefined as trysail.Settled<unknown> | undefined,
  };
  let runs = 0;
  const action = (call: trysail.Call) =>
    new Promise((resolve, reject) => {
      const { ends, takes, heedsAbort } = planned.steps[runs++ % planned.steps.length]!;
      if (ends === 'success' || ends === 'unknown') seen.effects++;
      const end = () => (ends === 'success' ? resolve('value') : reject({ ends }));
      if (takes === 0) return end();
      clock.setTimer(end, takes);
      if (heedsAbort) call.onAbort(reject);
    });
  // The observer sits outside every policy, where a second reply would show.
  const counted = trysail.pipeline(policy);
  counted.observe({
    execute: (call, next, reply) =>
      next.proceed(call, {
        succeed: (value) => (seen.replies++, reply.succeed(value)),
        fail: (error, outcome) => (seen.replies++, reply.fail(error, outcome)),
        linger: () => {},
      }),
  });
  const options = {
    signal: controller.signal,
    idempotent: planned.idempotent,
    cacheKey: planned.idempotent ? 'shared' : String(index),
    classify: (error: any) => error?.ends,
  };
  clock.setTimer(() => {
    void counted.settle(action as never, options).then((result) => {
      seen.result = result;
      seen.lateReply = clock.now() > planned.startsAt + (planned.abortsAfter ?? Infinity);
    });
    if (planned.abortsAfter !== null) clock.setTimer(() => controller.abort(), planned.abortsAfter);
  }, planned.startsAt);
  return seen;
}

test('in any pipeline, every call settles once, nothing leaks, and no unsafe action runs twice', async () => {
  const scenario = [
    fc.array(layer, { minLength: 1, maxLength: 6 }),
    fc.array(plan, { minLength: 1, maxLength: 8 }),
  ] as const;
  const property = fc.asyncProperty(...scenario, async (layers, plans) => {
    const shared = { clock: manualClock(), logger: recordingLogger() };
    const members = layers.map(({ kind, size }) => makers[kind]!(size, shared));
    const policy = trysail.pipeline(...members);
    const calls = plans.map((planned, index) => play(policy, shared.clock, planned, index));
    await shared.clock.advance('1h');

    for (const { planned, controller, replies, effects, result, lateReply } of calls) {
      expect({ replies, settled: result !== undefined, lateReply }).toEqual({
        replies: 1,
        settled: true,
        lateReply: false,
      });
      expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
      if (!planned.idempotent) expect(effects).toBeLessThanOrEqual(1);
      const clean = result?.ok === false && result.outcome !== 'unknown';
      if (clean) expect(effects).toBe(0);
    }
    expect(shared.clock.pendingTimers()).toBe(0);
    expect(shared.logger.entries.filter((entry) => entry.hook)).toEqual([]);
    for (const member of members) {
      const { running = 0, queued = 0, loading = 0 } = member.stats() as any;
      expect({ running, queued, loading, held: member.holdsState() }).toEqual({
        running: 0,
        queued: 0,
        loading: 0,
        held: false,
      });
    }
  });
  await fc.assert(property, {
    seed: Number(process.env.SEED ?? 1),
    numRuns: Number(process.env.RUNS ?? 3000),
  });
});
