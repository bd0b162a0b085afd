import {
  bulkhead,
  type CircuitBreakerOptions,
  circuitBreaker,
  pipeline,
  Refusal,
  timeout,
} from 'trysail';
import { manualClock } from 'trysail/testing';
import { describe, expect, test } from 'vitest';
import {
  failing,
  held,
  httpError,
  never,
  recordingLogger,
} from '../../../test/policies/scenario.js';
import { RequestDeadline, withRequestDeadline } from '../../core/request-deadline.js';

function setUp(options: CircuitBreakerOptions = { consecutiveFailures: 3 }) {
  const clock = manualClock();
  const breaker = circuitBreaker({ ...options, clock });
  const repeat = async (times: number, action: () => unknown) => {
    for (let index = 0; index < times; index++) await breaker.settle(action);
  };
  const taking = (delay: number) => () =>
    new Promise<void>((resolve) => clock.setTimer(resolve, delay));
  return { clock, breaker, repeat, taking };
}

test('opens on failures in a row, rests, probes and closes, with no timer', async () => {
  const { clock, breaker, repeat } = setUp();
  const states: string[] = [];
  breaker.on('stateChanged', ({ to }) => states.push(to));
  await repeat(2, failing());
  await repeat(1, () => 'resets the count');
  await repeat(2, failing());
  expect(breaker.state).toBe('closed');
  await repeat(1, failing());
  await clock.advance('4s');
  expect(await breaker.settle(never)).toMatchObject({
    outcome: 'not-run',
    error: { code: 'CIRCUIT_OPEN', retryAfter: 6000 },
  });
  expect(clock.pendingTimers()).toBe(0);
  await clock.advance('6s');
  await repeat(1, failing());
  await clock.advance('10s');
  await repeat(1, () => 'ok');
  expect(states).toEqual(['open', 'half-open', 'open', 'half-open', 'closed']);
});

test('by default it opens at 50% of at least 20 calls in 10 s', async () => {
  const { clock, breaker, repeat } = setUp({});
  await repeat(19, failing());
  await clock.advance('10s');
  await repeat(11, () => 'ok');
  await repeat(10, failing());
  expect(breaker.stats()).toMatchObject({ state: 'closed', recentCalls: 21, recentFailures: 10 });
  await repeat(1, failing());
  expect(breaker.state).toBe('open');
});

test('slow calls count as failures when asked', async () => {
  const { clock, breaker, taking } = setUp({ consecutiveFailures: 1, slowCall: '1s' });
  await Promise.all([breaker.run(taking(999)), clock.advance(999)]);
  expect(breaker.state).toBe('closed');
  await Promise.all([breaker.run(taking(1000)), clock.advance(1000)]);
  expect(breaker.state).toBe('open');
});

test("refusals, 429s, local rejections and the caller's abort are not failures", async () => {
  const { clock, breaker } = setUp({ consecutiveFailures: 1 });
  const [full, queueing] = [bulkhead({ running: 1 }), bulkhead({ running: 1, queued: 1 })];
  void full.run(never);
  void queueing.run(never);
  const controller = new AbortController();
  const calls = [
    breaker.settle(failing(new Refusal('no'))),
    breaker.settle(failing(httpError(429))),
    pipeline(breaker, full).settle(never),
    pipeline(breaker, timeout(5, { clock }), queueing).settle(never),
    breaker.settle(never, { signal: controller.signal }),
  ];
  controller.abort();
  await Promise.all([...calls, clock.advance(5)]);
  expect(breaker.stats()).toMatchObject({ state: 'closed', recentFailures: 0 });
});

test('a late result from before a change of state does not count', async () => {
  const { clock, breaker, repeat } = setUp({ consecutiveFailures: 1 });
  const { action, run } = held();
  const [lateSuccess, lateFailure] = [breaker.settle(action), breaker.settle(action)];
  await repeat(1, failing());
  await clock.advance('10s');
  expect(breaker.state).toBe('half-open');
  run(0).resolve('late');
  await lateSuccess;
  expect(breaker.state).toBe('half-open');
  await repeat(1, () => 'probe');
  run(1).reject(new Error('late'));
  await lateFailure;
  expect(breaker.state).toBe('closed');
});

test('callers never wait behind a hung probe, and it does not hold the breaker for ever', async () => {
  const { clock, breaker, repeat } = setUp();
  await repeat(3, failing());
  await clock.advance('10s');
  void breaker.run(never);
  expect(await breaker.settle(() => 1)).toMatchObject({ outcome: 'not-run' });
  await clock.advance('10s');
  expect([await breaker.run(() => 1), breaker.state]).toEqual([1, 'closed']);
});

test('every probe must pass, and an aborted one makes way for another', async () => {
  const { clock, breaker, repeat } = setUp({ consecutiveFailures: 1, probes: 2 });
  await repeat(1, failing());
  await clock.advance('10s');
  await repeat(1, () => 'first');
  const controller = new AbortController();
  void breaker.settle(never, { signal: controller.signal });
  expect(await breaker.settle(() => 1)).toMatchObject({ ok: false });
  controller.abort();
  expect(breaker.state).toBe('half-open');
  await repeat(1, () => 'second');
  expect(breaker.state).toBe('closed');
});

test('isolate holds it open until reset', async () => {
  const { clock, breaker } = setUp();
  breaker.isolate();
  await clock.advance('1d');
  await expect(breaker.run(() => 1)).rejects.toThrow('isolated');
  breaker.reset();
  expect(await breaker.run(() => 1)).toBe(1);
});

describe("callers' deadlines", () => {
  async function callWithin(
    limit: number,
    times: number,
    setting: ReturnType<typeof setUp>,
    action: () => unknown,
  ) {
    const { clock, breaker } = setting;
    for (let index = 0; index < times && breaker.state === 'closed'; index++) {
      const call = withRequestDeadline(new RequestDeadline(clock, limit, false), () =>
        breaker.settle(action),
      );
      await Promise.all([call, clock.advance(100)]);
    }
  }

  test('short ones cannot open it on a healthy service', async () => {
    const setting = setUp();
    await callWithin(20, 50, setting, setting.taking(50));
    await callWithin(100, 5, setting, setting.taking(50));
    await callWithin(20, 500, setting, setting.taking(50));
    expect(setting.breaker.stats()).toMatchObject({ state: 'closed', openings: 0 });
  });

  test('nor keep it closed on one that was quick and now hangs', async () => {
    const setting = setUp();
    await callWithin(100, 5, setting, setting.taking(10));
    await callWithin(100, 3, setting, never);
    expect(setting.breaker.state).toBe('open');
  });

  test('nor on one that has never answered', async () => {
    const setting = setUp();
    await callWithin(100, 103, setting, never);
    expect(setting.breaker.state).toBe('open');
  });

  test("the pipeline's own outer timeout counts from the start", async () => {
    const { clock, breaker } = setUp({ consecutiveFailures: 1 });
    await Promise.all([
      pipeline(timeout(100, { clock }), breaker).settle(never),
      clock.advance(100),
    ]);
    expect(breaker.state).toBe('open');
  });
});

test('an opening is logged with its cause, less often as it lasts, and so is the recovery', async () => {
  const clock = manualClock();
  const logger = recordingLogger();
  const breaker = circuitBreaker({ name: 'bank', consecutiveFailures: 1, clock, logger });
  const err = new Error('down');
  for (let probe = 0; probe < 20; probe++) {
    await breaker.settle(failing(err));
    await clock.advance('10s');
  }
  await breaker.run(() => 'ok');
  expect(logger.entries.map(({ openings }) => openings)).toEqual([1, 2, 4, 8, 16, undefined]);
  expect(logger.entries[0]).toMatchObject({ policy: 'bank', err });
  expect(logger.entries.at(-1)?.message).toContain('has closed');
});
