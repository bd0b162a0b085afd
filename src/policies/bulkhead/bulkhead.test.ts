import { bulkhead, pipeline, retry, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test, vi } from 'vitest';
import { held, never, recordingLogger } from '../../../test/policies/scenario.js';

test('runs so many, queues so many in order, and rejects the rest', async () => {
  const policy = bulkhead({ running: 1, queued: 2 });
  const { action, run } = held();
  const order: number[] = [];
  const calls = [
    policy.run(action),
    policy.run(() => order.push(1)),
    policy.run(() => order.push(2)),
  ];
  expect(await policy.settle(never)).toMatchObject({
    error: { code: 'BULKHEAD_FULL' },
    outcome: 'not-run',
    attempts: 0,
  });
  expect(policy.stats()).toMatchObject({ running: 1, queued: 2, rejected: 1 });
  run(0).resolve(0);
  await Promise.all(calls);
  expect(order).toEqual([1, 2]);
  expect(policy.stats()).toMatchObject({ running: 0, queued: 0 });
});

test('a slot is held until the action really ends, with the timeout on either side', async () => {
  const clock = manualClock();
  const policy = bulkhead({ running: 2 });
  const { action, run } = held();
  void pipeline(policy, timeout(10, { clock })).settle(action);
  void pipeline(timeout(10, { clock }), policy).settle(action);
  await clock.advance(10);
  expect(policy.stats().running).toBe(2);
  run(0).reject(new Error('late'));
  run(1).resolve('late');
  await clock.advance(0);
  expect(policy.stats().running).toBe(0);
});

test('and also when a retry inside it has already succeeded', async () => {
  const clock = manualClock();
  const policy = bulkhead({ running: 1 });
  const { action, run } = held();
  const call = pipeline(
    policy,
    retry({ idempotent: true, clock, backoff: { initial: 0 } }),
    timeout(10, { clock }),
  ).run(action);
  await clock.advance(10);
  run(1).resolve('second');
  expect([await call, policy.stats().running]).toEqual(['second', 1]);
  run(0).resolve('first');
  await clock.advance(0);
  expect(policy.stats().running).toBe(0);
});

test('an abort or maxWait takes a call out of the queue, and it never runs', async () => {
  const clock = manualClock();
  const policy = bulkhead({ running: 1, queued: 5, maxWait: '1s', clock });
  const { action, run } = held();
  const late = vi.fn();
  const controller = new AbortController();
  void policy.run(action);
  const aborted = policy.run(late, { signal: controller.signal });
  const bored = policy.settle(late);
  controller.abort();
  await expect(aborted).rejects.toBe(controller.signal.reason);
  await clock.advance('1s');
  expect(await bored).toMatchObject({
    outcome: 'not-run',
    error: { message: expect.stringContaining('maxWait') },
  });
  run(0).resolve(0);
  await clock.advance(0);
  expect(late).not.toHaveBeenCalled();
});

test('configure admits waiting calls at once, and a lower limit takes hold as calls end', async () => {
  const clock = manualClock();
  const policy = bulkhead({ running: 1, queued: 5 });
  const { action, runs, run } = held();
  for (let index = 0; index < 4; index++) void policy.run(action);
  policy.configure({ running: 3 });
  await clock.advance(0);
  policy.configure({ running: 1 });
  run(0).resolve(0);
  run(1).resolve(0);
  await clock.advance(0);
  expect(runs).toHaveLength(3);
  run(2).resolve(0);
  await clock.advance(0);
  expect(runs).toHaveLength(4);
});

test('actions that never end lose their slots after a minute, and free none if they end later', async () => {
  const clock = manualClock();
  const logger = recordingLogger();
  const slots = bulkhead({ running: 2, clock, logger });
  const policy = pipeline(slots, timeout('1s', { clock }));
  const { action, run } = held();
  void policy.settle(action);
  void policy.settle(action);
  await clock.advance('60s');
  expect(await policy.settle(() => 'ok')).toMatchObject({ error: { code: 'BULKHEAD_FULL' } });
  expect(clock.pendingTimers()).toBe(0);
  await clock.advance('1s');
  expect(await policy.run(() => 'ok')).toBe('ok');
  expect(logger.entries[0]?.message).toContain('Pass call.signal on');
  run(0).resolve('late');
  await clock.advance(0);
  expect(slots.stats().running).toBe(0);
});
