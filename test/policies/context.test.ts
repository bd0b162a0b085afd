import { AsyncLocalStorage } from 'node:async_hooks';
import {
  type AnyPolicy,
  adaptiveLimit,
  bulkhead,
  type Call,
  detached,
  fallback,
  hedge,
  pipeline,
  rateLimit,
  retry,
  timeout,
} from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { RequestDeadline, withRequestDeadline } from '../../src/core/request-deadline.js';
import { failing, never } from './scenario.js';

const caller = new AsyncLocalStorage<number>();
const secondTry = (call: Call) => (call.attempt === 1 ? never() : caller.getStore());
const anyTry = async () => caller.getStore();

// Real timers: it is their context that could leak from one caller to another.
test.for<[string, AnyPolicy, (call: Call) => unknown]>([
  ['queued', bulkhead({ running: 1, queued: 9 }), anyTry],
  ['queued adaptively', adaptiveLimit({ initial: 2, queued: 9 }), anyTry],
  ['rate limited', rateLimit({ limit: 1, per: 2, maxWait: '1m' }), anyTry],
  [
    'retried after a timeout',
    pipeline(retry({ idempotent: true, backoff: { initial: 1 } }), timeout(5)),
    secondTry,
  ],
  ['hedged', hedge({ after: 1, idempotent: true }), secondTry],
  ['falling back after a timeout', pipeline(fallback(anyTry), timeout(5)), never],
])("work that is %s sees its own caller's context", async ([, policy, action]) => {
  const callers = [1, 2, 3, 4, 5];
  expect(
    await Promise.all(callers.map((id) => caller.run(id, () => policy.run(action as never)))),
  ).toEqual(callers);
});

test("calls inherit the request's deadline, unless detached", async () => {
  const clock = manualClock();
  const policy = timeout('1s', { clock });
  const [inside, outside] = withRequestDeadline(new RequestDeadline(clock, 50, false), () => [
    policy.settle(never),
    detached(() => policy.run((call) => call.remaining())),
  ]);
  await clock.advance(50);
  expect([await inside, await outside]).toMatchObject([
    { error: { code: 'DEADLINE' }, outcome: 'unknown' },
    1000,
  ]);
  expect(clock.pendingTimers()).toBe(0);
});

test('a request that is itself a retry tries once, and spent retries are noted on it', async () => {
  const clock = manualClock();
  const policy = retry({ idempotent: true, clock });
  const requests = [true, false].map((isRetry) => new RequestDeadline(clock, Infinity, isRetry));
  const results = requests.map((request) =>
    withRequestDeadline(request, () => policy.settle(failing())),
  );
  await clock.advance('1s');
  expect(await Promise.all(results)).toMatchObject([{ attempts: 1 }, { attempts: 3 }]);
  expect(requests.map((request) => request.retriesSpent)).toEqual([true, true]);
});
