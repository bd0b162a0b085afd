import { type AnyPolicy, partitioned, pipeline, standard, timeout, timeoutAdvisor } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';

/** Needs 100 calls. */
const quick = { tolerance: 0.05 };
const times = (count: number, latency: number): number[] => Array(count).fill(latency);

function service() {
  const clock = manualClock();
  const play = async (policy: AnyPolicy, latencies: number[], partition?: string) => {
    const calls = latencies.map((latency) =>
      policy.settle(() => new Promise<never>((end) => clock.setTimer(end as () => void, latency)), {
        partition,
      }),
    );
    await clock.advance(Math.max(...latencies));
    await Promise.all(calls);
  };
  return { clock, play };
}

test.each([
  ['10s', 'lower', 310],
  [400, 'keep', 400],
  [210, 'raise', 310],
] as const)('a timeout of %s over a tail of 200ms: %s', async (duration, verdict, suggested) => {
  const { clock, play } = service();
  const policy = timeout(duration, { clock, name: 'views' });
  const advisor = timeoutAdvisor(policy, quick);
  await play(policy, [...times(180, 20), ...times(20, 200)]);
  const [advice] = advisor.report();
  expect(advice).toMatchObject({ policy: 'views', calls: 200, cutShare: 0, verdict });
  expect(advice?.suggested).toBeGreaterThanOrEqual(suggested - 10);
  expect(advice?.suggested).toBeLessThanOrEqual(suggested + 10);
  expect(advice?.latency.p50).toBeCloseTo(20.5, 0);
});

test('does not guess at latencies that the timeout hides, and starts afresh after a change', async () => {
  const { clock, play } = service();
  const policy = timeout(100, { clock });
  const advisor = timeoutAdvisor(policy, quick);
  const load = [...times(160, 20), ...times(40, 900)];
  await play(policy, load);
  expect(advisor.report()).toMatchObject([
    { verdict: 'hidden', cutShare: 0.2, suggested: 200, latency: { p99: undefined } },
  ]);
  expect(advisor.report()[0]?.summary).toContain('100ms cuts 20% of 200 calls');
  policy.configure({ duration: '2s' });
  expect(advisor.report()).toMatchObject([{ verdict: 'too-few-calls', calls: 0, duration: 2000 }]);
  await play(policy, load);
  expect(advisor.report()).toMatchObject([{ verdict: 'keep', cutShare: 0 }]);
});

test('suggests nothing from too few calls, even if one was cut', async () => {
  const { clock, play } = service();
  const policy = timeout(100, { clock });
  const advisor = timeoutAdvisor(policy);
  await play(policy, [10, 10, 10, 500]);
  expect(advisor.report()).toMatchObject([
    { verdict: 'too-few-calls', cutShare: 0.25, suggested: undefined },
  ]);
});

test('calls that fail at once do not pass for quick answers', async () => {
  const { clock, play } = service();
  const policy = timeout('10s', { clock });
  const advisor = timeoutAdvisor(policy, quick);
  await play(policy, times(5, 900));
  for (let call = 0; call < 500; call++) await policy.settle(() => Promise.reject(new Error()));
  expect(advisor.report()).toMatchObject([{ verdict: 'too-few-calls', calls: 5 }]);
});

test('an outer limit hides latencies too', async () => {
  const { clock, play } = service();
  const policy = pipeline(timeout(100, { clock }), timeout('10s', { clock, name: 'inner' }));
  const advisor = timeoutAdvisor(policy, quick);
  await play(policy, [...times(160, 20), ...times(40, 900)]);
  expect(advisor.report()[1]).toMatchObject({
    cutShare: 0,
    verdict: 'hidden',
    suggested: undefined,
    summary: expect.stringContaining('slowest 20%'),
  });
});

test('an outage fades from the record', async () => {
  const { clock, play } = service();
  const policy = timeout(100, { clock });
  const advisor = timeoutAdvisor(policy, { tolerance: 0.25 });
  await play(policy, times(300, 500));
  await play(policy, times(1000, 1));
  expect(advisor.report()).toMatchObject([{ verdict: 'keep', latency: { p99: undefined } }]);
  expect(advisor.report()[0]?.cutShare).toBeLessThan(0.05);
});

test('finds timeouts in pipelines and partitions, and counts a shared one once', async () => {
  const { clock, play } = service();
  const shared = standard({ name: 'views', idempotent: false, clock });
  const tenants = partitioned(() => timeout('1s', { clock, name: 'tenant' }));
  await play(tenants, [1], 'early');
  const advisor = timeoutAdvisor([shared, { policy: shared }, pipeline(tenants)]);
  await play(shared, [1]);
  await play(tenants, [1], 'early');
  await play(tenants, [1], 'late');
  advisor.stop();
  await play(shared, [1]);
  expect(advisor.report().map(({ policy, calls }) => [policy, calls])).toEqual([
    ['views.timeout', 1],
    ['views.attemptTimeout', 1],
    ['tenant', 2],
  ]);
});

test('refuses what is not a policy, and bad options', () => {
  expect(() => timeoutAdvisor({} as never)).toThrow('takes a policy');
  expect(() => timeoutAdvisor([], { tolerance: 2 })).toThrow('tolerance');
});
