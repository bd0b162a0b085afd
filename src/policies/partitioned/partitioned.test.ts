import { circuitBreaker, partitioned, pipeline, rateLimit } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { failing, never } from '../../../test/policies/scenario.js';

test("one provider's open breaker stops no other, and survives a flood of partitions", async () => {
  const policy = partitioned(
    (name) => circuitBreaker({ name, consecutiveFailures: 1, clock: manualClock() }),
    { maxPartitions: 5 },
  );
  await policy.settle(failing(), { partition: 'down' });
  for (let index = 0; index < 100; index++) await policy.run(() => 1, { partition: String(index) });
  expect(await policy.settle(never, { partition: 'down' })).toMatchObject({
    error: { policy: 'down' },
  });
  expect(policy.get('down')?.state).toBe('open');
  expect(policy.stats()).toMatchObject({ partitions: 5, evicted: 96 });
});

test('a used allowance is not evicted: the newcomer is turned away until it lapses', async () => {
  const clock = manualClock();
  const policy = partitioned(() => pipeline(rateLimit({ limit: 1, per: '1s', clock })), {
    maxPartitions: 1,
  });
  await policy.run(() => 1, { partition: 'a' });
  expect(await policy.settle(never, { partition: 'b' })).toMatchObject({
    outcome: 'not-run',
    error: { code: 'TOO_MANY_PARTITIONS' },
  });
  expect(await policy.settle(never, { partition: 'a' })).toMatchObject({
    error: { code: 'RATE_LIMITED' },
  });
  await clock.advance('1s');
  expect(await policy.run(() => 1, { partition: 'b' })).toBe(1);
});

test('a function that makes no policy fails the call clearly', async () => {
  await expect(partitioned(() => 5 as never).run(() => 1 as never)).rejects.toThrow(
    'must be a policy, not 5',
  );
});
