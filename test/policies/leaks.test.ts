import { execFile } from 'node:child_process';
import { getEventListeners, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import {
  bulkhead,
  type Call,
  circuitBreaker,
  definePolicy,
  fallback,
  pipeline,
  rateLimit,
  retry,
  standard,
  timeout,
} from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { unindexed } from '../../src/core/signal-owners.js';
import { failing, held, never, recordingLogger } from './scenario.js';

function heapUsed(): number {
  gc?.();
  return process.memoryUsage().heapUsed;
}
const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;

test('calls on one long-lived signal leave no listeners, timers or heap behind', async () => {
  const { signal } = new AbortController();
  const policy = standard({ idempotent: true });
  const burst = () =>
    Promise.all(
      Array.from({ length: 1000 }, () =>
        policy.run(async (call) => call.signal.aborted, { signal }),
      ),
    );
  await burst();
  const [heapBefore, timersBefore] = [heapUsed(), timers()];
  for (let round = 0; round < 50; round++) await burst();
  expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  expect(timers()).toBeLessThanOrEqual(timersBefore);
  expect(heapUsed() - heapBefore).toBeLessThan(1_500_000);
});

test('a policy made for each call leaves nothing behind either', async () => {
  const before = heapUsed();
  for (let index = 0; index < 20_000; index++) await timeout(3_600_000 + index).run(() => 1);
  expect(heapUsed() - before).toBeLessThan(1_500_000);
});

test('an idle policy never keeps the process alive, and a pending timeout does', async () => {
  const program = `
    import { cache, pipeline, rateLimit, standard, timeout } from './src/index.ts';
    const policy = pipeline(rateLimit({ limit: 999, per: '1h' }), cache({ ttl: '1h' }), standard({ idempotent: true, timeout: '1h' }));
    const brief = timeout(20);
    for (let index = 0; index < 200; index++) await policy.run(() => brief.settle(() => 1), { cacheKey: String(index) });
    console.log((await brief.settle(() => new Promise(() => {}))).error.code);`;
  const command = ['--import', 'tsx', '--input-type=module', '--eval', program];
  expect((await promisify(execFile)(process.execPath, command, { timeout: 50_000 })).stdout).toBe(
    'TIMEOUT\n',
  );
});

test('a response body is still readable after run returns', async () => {
  let finish = () => {};
  const server = createServer((_, response) => {
    response.write('first ');
    finish = () => response.end('second');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clock = manualClock();
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const response = await standard({ idempotent: true, clock }).run(({ signal }) =>
    fetch(url, { signal }),
  );
  await clock.advance('1m');
  finish();
  expect(await response.text()).toBe('first second');
  server.close();
});

test('hooks, predicates and listeners that throw never hang a call or leak a slot', async () => {
  const clock = manualClock();
  const logger = recordingLogger();
  const thrower = (): never => {
    throw new Error('a faulty hook');
  };
  const slots = bulkhead({ running: 1, logger });
  const policy = pipeline(
    fallback(0, { whenError: thrower, logger }),
    retry({ idempotent: true, whenError: thrower, whenResult: thrower, logger }),
    circuitBreaker({ logger }),
    slots,
    timeout(10, { clock, logger }),
  );
  policy.on('gaveUp', thrower);
  policy.on('timedOut', async () => thrower());
  expect(await policy.run(() => 1)).toBe(1);
  expect(await policy.settle(failing(), { classify: thrower })).toMatchObject({
    outcome: 'unknown',
  });
  expect(await policy.settle(failing(new Proxy({}, { get: thrower })))).toHaveProperty('ok', false);
  const { action, run } = held();
  const slow = policy.settle((call) => (call.onAbort(thrower), action(call)));
  await clock.advance(10);
  run(0).resolve('late');
  await Promise.all([slow, clock.advance(0)]);
  expect(slots.stats().running).toBe(0);
  expect(new Set(logger.entries.map((entry) => entry.hook))).toEqual(
    new Set([
      'whenResult',
      'whenError',
      'classify',
      'onAbort',
      'gaveUp listener',
      'timedOut listener',
    ]),
  );
});

test('100,000 calls in flight share one listener and one timer', async () => {
  const clock = manualClock();
  const { signal } = new AbortController();
  const policy = pipeline(fallback(0), timeout('1s', { clock }));
  const calls = Array.from({ length: 100_000 }, () => policy.run(never, { signal }));
  expect([getEventListeners(signal, 'abort').length, clock.pendingTimers()]).toEqual([1, 1]);
  await clock.advance('1s');
  expect(new Set(await Promise.all(calls))).toEqual(new Set([0]));
});

test('a queue 50,000 deep drains without overflowing the stack, though each call fails at once', async () => {
  const breaker = circuitBreaker();
  const policy = pipeline(fallback('shed'), bulkhead({ running: 1, queued: 50_000 }), breaker);
  const { action, run } = held();
  const calls = Array.from({ length: 50_001 }, () => policy.run(action));
  breaker.isolate();
  run(0).resolve('first');
  expect(new Set(await Promise.all(calls))).toEqual(new Set(['first', 'shed']));
});

test('a million successes leave nothing for a failure to walk through', async () => {
  const policy = standard({ idempotent: false, clock: manualClock() });
  const before = heapUsed();
  for (let index = 0; index < 1_000_000; index++) await policy.run(() => 1);
  expect(heapUsed() - before).toBeLessThan(1_500_000);
  expect(await policy.settle(failing())).toMatchObject({ attempts: 1 });
});

test('a store that throws, where it should reject, counts as failed and hangs no call', async () => {
  const store = {
    takePermit(): never {
      throw new Error('Not connected.');
    },
  };
  const policy = rateLimit({ limit: 1, per: '1m', store, logger: recordingLogger() });
  expect(await policy.run(() => 'ran')).toBe('ran');
  expect(policy.stats().storeFailures).toBe(1);
});

test("a signal's call is forgotten however its holder ends", async () => {
  const before = unindexed.size;
  const clock = manualClock();
  const logger = { info() {}, warn() {}, error() {} };
  const thrown = () => {
    throw new Error('down');
  };
  for (const end of [() => 1, async () => 1, thrown, async () => thrown(), never]) {
    const read = (call: Call) => call.signal && end();
    const limit = timeout('1s', { clock, logger });
    const results = [
      limit.settle(read),
      pipeline(
        limit,
        fallback((_, call) => read(call)),
      ).settle(thrown),
      pipeline(limit, definePolicy(read as never)).settle(thrown),
      limit.settle(thrown, { verify: read as never }),
    ];
    await clock.advance('1m');
    await Promise.all(results);
  }
  expect(unindexed.size).toBe(before);
});
