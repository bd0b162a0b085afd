import { format } from 'node:util';
import {
  adaptiveLimit,
  bulkhead,
  cache,
  circuitBreaker,
  definePolicy,
  fallback,
  gather,
  hedge,
  outcomeOf,
  partitioned,
  pipeline,
  rateLimit,
  retry,
  singleRequest,
  standard,
  timeout,
} from 'trysail';
import { expect, onTestFinished, vi } from 'vitest';
import { consoleLogger } from '../../../src/core/logger.js';
import { failing, never, recordingLogger } from '../../policies/scenario.js';
import { type Catch, describeCatches } from './suite.js';

const throwing = (make: () => unknown) => (): never => {
  throw make();
};
const quiet = () => ({ logger: recordingLogger() });

const places: Catch[] = [
  ...[undefined, singleRequest].map(
    (classify): Catch => ({
      name: `an action under every policy${classify ? ', with singleRequest' : ''}`,
      async play(make, odd) {
        const slots = bulkhead({ running: 1 });
        const policy = pipeline(
          quiet(),
          definePolicy((call, next) => next(call)),
          cache({ ttl: '1s' }),
          hedge({ after: '1m', idempotent: true }),
          retry({ idempotent: true, backoff: { initial: 0 } }),
          partitioned(() => circuitBreaker({ consecutiveFailures: 3, ...quiet() })),
          rateLimit({ limit: 10, per: '1s' }),
          adaptiveLimit(),
          slots,
          timeout('1m'),
        );
        const settled: any = await policy.settle(throwing(make), { cacheKey: 'a', classify });
        expect(slots.stats().running).toBe(0);
        expect(outcomeOf(settled.error)).toBe(settled.outcome);
        if (odd) expect([settled.outcome, settled.attempts]).toEqual(['unknown', 3]);
      },
    }),
  ),
  {
    name: 'an action that is not idempotent',
    async play(make) {
      const settled: any = await standard({ idempotent: false }).settle(throwing(make));
      expect(settled.attempts).toBe(1);
      expect(settled.outcome).not.toBe('not-run');
    },
  },
  {
    name: "a caller's abort reason",
    async play(make) {
      const controller = new AbortController();
      const result = standard({ idempotent: true }).settle(never, { signal: controller.signal });
      controller.abort(make());
      const settled: any = await result;
      expect([settled.outcome, outcomeOf(settled.error)]).toEqual(['unknown', 'unknown']);
    },
  },
  {
    name: 'classify, verify and whenError',
    async play(make) {
      const { logger } = quiet();
      const hook = throwing(make);
      const policy = retry({ idempotent: false, whenError: hook, logger });
      const settled = await policy.settle(failing(), { classify: hook, verify: hook });
      expect(settled).toMatchObject({ outcome: 'unknown', attempts: 1 });
      expect(logger.entries).toHaveLength(3);
    },
  },
  {
    name: "a fallback's function",
    async play(make) {
      const settled: any = await fallback(throwing(make)).settle(failing());
      expect([settled.outcome, outcomeOf(settled.error)]).toEqual(['unknown', 'unknown']);
    },
  },
  {
    name: "a policy of the user's own, after the action has run",
    async play(make) {
      const policy = definePolicy((call, next) => next(call).then(throwing(make)));
      const settled: any = await policy.settle(() => 'done');
      expect([settled.outcome, outcomeOf(settled.error)]).toEqual(['unknown', 'unknown']);
    },
  },
  {
    name: "partitioned's function",
    async play(make, odd) {
      const settled: any = await partitioned(throwing(make)).settle(never);
      expect(settled.attempts).toBe(0);
      if (odd) expect(settled.outcome).toBe('not-run');
    },
  },
  {
    name: 'a store',
    async play(make) {
      const { logger } = quiet();
      const store = { takePermit: throwing(make) };
      expect(await rateLimit({ limit: 1, per: '1s', store, logger }).run(() => 7)).toBe(7);
      expect(logger.entries).toHaveLength(1);
    },
  },
  {
    name: 'one of the actions of gather',
    async play(make) {
      const { values, failures } = await gather(
        { odd: throwing(make), other: () => 2 },
        { timeout: '1m' },
      );
      expect([values, Object.keys(failures)]).toEqual([{ other: 2 }, ['odd']]);
    },
  },
  {
    name: 'a listener, whose error the default logger prints',
    async play(make) {
      const printed: string[] = [];
      const spy = vi
        .spyOn(console, 'error')
        .mockImplementation((...parts) => printed.push(format(...parts)));
      onTestFinished(() => spy.mockRestore());
      const policy = timeout('1m', { logger: consoleLogger });
      policy.on('finished', throwing(make));
      expect(await policy.run(() => 7)).toBe(7);
      expect(printed).toHaveLength(1);
      expect(printed[0]).toContain('A listener threw.');
      expect(printed[0]?.length).toBeLessThan(100_000);
      expect(printed[0]).not.toContain('\x1b');
    },
  },
];

describeCatches(places);
