import { SpanStatusCode, trace } from '@opentelemetry/api';
import {
  adaptiveLimit,
  bulkhead,
  cache,
  circuitBreaker,
  fallback,
  hedge,
  partitioned,
  pipeline,
  Refusal,
  rateLimit,
  retry,
  timeout,
} from 'trysail';
import { instrument } from 'trysail/otel';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { held, never } from '../policies/scenario.js';
import { useSdk } from './support.js';

const failing = () => Promise.reject(new TypeError('password=hunter2'));

test('a call that retries, times out and falls back is told in its span and in the metrics', async () => {
  const sdk = useSdk();
  const clock = manualClock();
  const policy = pipeline(
    { name: 'views' },
    fallback(() => 0),
    retry({ idempotent: true, attempts: 2, backoff: { initial: 0 }, clock }),
    timeout(200, { clock }),
  );
  sdk.instrument(policy);
  const result = policy.run((call) => (call.attempt === 1 ? failing() : never()));
  await clock.advance(200);
  expect(await result).toBe(0);

  const [span] = sdk.named('views');
  expect(span?.attributes).toMatchObject({ 'trysail.outcome': 'degraded', 'trysail.attempts': 2 });
  expect(span?.events.map((event) => [event.name, event.attributes?.['error.type']])).toEqual([
    ['trysail.retried', 'TypeError'],
    ['trysail.timed_out', undefined],
    ['trysail.gave_up', undefined],
    ['trysail.fell_back', 'TIMEOUT'],
  ]);
  expect(await sdk.values('trysail_call_duration_sum', 'views', 'degraded')).toEqual([0.2]);
  expect(await sdk.values('trysail_retry_retries_total')).toEqual([1]);
  expect(await sdk.values('trysail_timeout_timeouts_total')).toEqual([1]);
  expect(await sdk.values('trysail_timeout_limit')).toEqual([0.2]);
  expect(await sdk.values('trysail_fallback_fallbacks_total')).toEqual([1]);
  expect(await sdk.values('trysail_policy_calls_total')).toEqual([1, 1, 2]);
  expect(sdk.spanText() + (await sdk.page())).not.toContain('hunter2');
});

test('a failure carries the outcome of the whole call, after verify has had its say', async () => {
  const sdk = useSdk();
  const policy = timeout('1m');
  sdk.instrument(policy);
  await policy.settle(() => Promise.reject(new Refusal('No.', { code: 'NO_FUNDS' })));
  await policy.settle(failing);
  await policy.settle(failing, { verify: () => ({ state: 'absent' }) });
  await policy.run<number>(failing, { verify: () => ({ state: 'done', value: 1 }) });
  expect(
    sdk.spans().map(({ attributes, status }) => [attributes['trysail.outcome'], status.code]),
  ).toEqual([
    ['refused', SpanStatusCode.ERROR],
    ['unknown', SpanStatusCode.ERROR],
    ['not-run', SpanStatusCode.ERROR],
    ['ok', SpanStatusCode.UNSET],
  ]);
  expect(await sdk.values('trysail_call_duration_count', 'NO_FUNDS')).toEqual([1]);
});

test('the retry budget is seen to run out', async () => {
  const sdk = useSdk();
  const clock = manualClock();
  const policy = retry({ idempotent: true, backoff: { initial: 0 }, clock });
  sdk.instrument(policy, { spans: false });
  const [full] = await sdk.values('trysail_retry_budget');
  const calls = Array.from({ length: 300 }, () => policy.settle(failing));
  await clock.advance(1);
  await Promise.all(calls);
  expect(full).toBeGreaterThan(1);
  expect((await sdk.values('trysail_retry_budget'))[0]).toBeLessThan(1);
  expect(policy.stats().overBudget).toBeGreaterThan(0);
  expect(await sdk.values('trysail_retry_over_budget_total')).toEqual([policy.stats().overBudget]);
  expect(sdk.spans()).toEqual([]);
});

test('breakers are counted by state, across partitions old and new', async () => {
  const sdk = useSdk();
  const policy = partitioned(() => circuitBreaker({ name: 'provider', clock: manualClock() }));
  await policy.run(() => 1, { partition: 'ann@example.com' });
  sdk.instrument(policy);
  for (let call = 0; call < 50; call++) await policy.settle(failing, { partition: 'b' });
  await policy.run(() => 1, { partition: 'c' });
  policy.get('c')?.isolate();
  // Closed, open, half-open and isolated.
  expect(await sdk.values('trysail_circuit_breaker_state')).toEqual([1, 1, 0, 1]);
  expect(await sdk.values('trysail_policy_rejections_total', 'provider')).toEqual([
    policy.get('b')?.stats().rejected,
  ]);
  expect(await sdk.page()).not.toContain('ann@');
});

test('series stay bounded, and counters keep what evicted partitions added', async () => {
  const sdk = useSdk();
  const policy = partitioned((name) => timeout('1m', { name }), { maxPartitions: 5 });
  sdk.instrument(policy, { spans: false });
  for (let index = 0; index < 500; index++) {
    const error = Object.assign(new Error('Failed.'), { code: `E${index}` });
    await policy.settle(() => Promise.reject(error), { partition: `tenant-${index}` });
  }
  const calls = await sdk.values('trysail_policy_calls_total');
  expect([calls.length, calls.reduce((sum, count) => sum + count)]).toEqual([101, 500]);
  expect(await sdk.values('trysail_call_duration_count')).toHaveLength(101);
  expect(await sdk.values('trysail_call_duration_count', '_OTHER')).toEqual([400]);
});

test('queue depth is reported, and a queued call runs in its own span', async () => {
  const sdk = useSdk();
  const policy = bulkhead({ running: 1, queued: 5 });
  sdk.instrument(policy);
  const { action, run } = held();
  const first = policy.run(action);
  const queued = [1, 2].map(() => policy.run(() => trace.getActiveSpan()?.spanContext().spanId));
  expect(await sdk.values('trysail_policy_queued')).toEqual([2]);
  expect(await sdk.values('trysail_policy_running')).toEqual([1]);
  run(0).resolve('done');
  await first;
  const seen = await Promise.all(queued);
  const ids = sdk.spans().map((span) => span.spanContext().spanId);
  expect(new Set(seen).size).toBe(2);
  expect(ids).toEqual(expect.arrayContaining(seen));
  expect(await sdk.values('trysail_policy_queued')).toEqual([0]);
});

test('the other policies report too', async () => {
  const sdk = useSdk();
  const clock = manualClock();
  const cached = cache({ ttl: '1m', clock });
  const limited = rateLimit({ limit: 1, per: '1m', clock });
  const hedged = hedge({ after: 10, idempotent: true, clock });
  sdk.instrument([cached, limited, hedged, adaptiveLimit({ min: 7, max: 7 })]);
  for (let call = 0; call < 3; call++) {
    await cached.run(() => 1, { cacheKey: 'a' });
    await limited.settle(() => 1);
  }
  const result = hedged.run((call) => (call.attempt === 1 ? never() : 1));
  await clock.advance(10);
  await result;
  expect(await sdk.values('trysail_cache_lookups_total')).toEqual([2, 0, 1]);
  expect(await sdk.values('trysail_policy_rejections_total', 'rateLimit')).toEqual([2]);
  expect(await sdk.values('trysail_hedge_wins_total')).toEqual([1]);
  expect(await sdk.values('trysail_policy_limit', 'adaptiveLimit')).toEqual([7]);
});

test('what is shared is counted once, until the last user stops', async () => {
  const sdk = useSdk();
  const shared = timeout('1m');
  const [left, right] = [pipeline(shared), pipeline(shared)];
  const all = [sdk.instrument(left), sdk.instrument(left), sdk.instrument(right)];
  const counts = async () => [
    ...(await sdk.values('trysail_policy_calls_total')),
    sdk.spans().length,
  ];
  await left.run(() => 1);
  expect(await counts()).toEqual([1, 1]);
  all[0]?.stop();
  all[0]?.stop();
  await left.run(() => 1);
  for (const each of all) each.stop();
  await left.run(() => 1);
  expect(await counts()).toEqual([2, 2]);
  expect(await sdk.values('trysail_timeout_limit')).toEqual([0]);
  expect(shared.events.active).toBe(false);

  sdk.instrument(left);
  await left.run(() => 1);
  expect(await counts()).toEqual([3, 3]);
});

test('calls work as before with no SDK, or with an error that cannot be read', async () => {
  const policy = timeout('1m');
  instrument(policy);
  expect(await policy.run(() => 7)).toBe(7);
  const error = Object.defineProperty(new Error('Odd.'), 'code', { get: () => JSON.parse('') });
  expect(await policy.settle(() => Promise.reject(error))).toMatchObject({ ok: false });
});

test('a wrong target or option is named, and nothing is attached', () => {
  const sdk = useSdk();
  const good = timeout('1m');
  expect(() => sdk.instrument({ good, relay: Promise.resolve() } as never)).toThrow(
    /relay. is a promise: await it first/,
  );
  expect(() => sdk.instrument(undefined as never)).toThrow('instrument takes a policy');
  expect(() => sdk.instrument(good, { span: false } as never)).toThrow('has no option');
  expect(good.events.active).toBe(false);
});
