// Each policy is driven by seeded commands, beside the simplest model of what it promises.
import fc from 'fast-check';
import { bulkhead, cache, circuitBreaker, rateLimit } from 'trysail';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { failing, held } from './scenario.js';

const seeded = { seed: 1, numRuns: 300 };
const small = fc.integer({ min: 1, max: 4 });
const commands = <Command>(command: fc.Arbitrary<Command>) =>
  fc.array(command, { minLength: 20, maxLength: 80 });

test('the breaker', async () => {
  const command = fc.constantFrom<'succeed' | 'fail' | number>(
    'succeed',
    'fail',
    'fail',
    100,
    300,
    1000,
  );
  const property = fc.asyncProperty(
    small,
    small,
    commands(command),
    async (inARow, probes, steps) => {
      const clock = manualClock();
      const breaker = circuitBreaker({
        consecutiveFailures: inARow + 1,
        failureRate: 0.6,
        minimumCalls: 4,
        window: 1000,
        openFor: 500,
        probes,
        clock,
      });
      let history: { at: number; failed: boolean }[] = [];
      let openedAt: number | undefined;
      let passed = 0;
      const state = () =>
        openedAt === undefined ? 'closed' : clock.now() < openedAt + 500 ? 'open' : 'half-open';

      for (const step of steps) {
        if (typeof step === 'number') {
          await clock.advance(step);
          continue;
        }
        const failed = step === 'fail';
        const result = await breaker.settle(failed ? failing() : () => 1);
        expect(!result.ok && result.outcome === 'not-run').toBe(state() === 'open');
        if (state() === 'closed') {
          history.push({ at: clock.now(), failed });
          const recent = history.filter(({ at }) => at > clock.now() - 1000);
          const streak = history.length - 1 - history.findLastIndex((call) => !call.failed);
          const rate = recent.filter((call) => call.failed).length / recent.length;
          if (failed && (streak > inARow || (recent.length >= 4 && rate >= 0.6)))
            [openedAt, passed] = [clock.now(), 0];
        } else if (state() === 'half-open') {
          if (failed) [openedAt, passed] = [clock.now(), 0];
          else if (++passed === probes) [openedAt, history] = [undefined, []];
        }
        expect(breaker.state).toBe(state());
      }
    },
  );
  await fc.assert(property, seeded);
});

test('the rate limit: exact with room for every partition, and never over without', async () => {
  const command = fc.record({
    wait: fc.constantFrom(0, 0, 0, 1, 30, 99, 100, 210),
    partition: fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f'),
  });
  const property = fc.asyncProperty(
    small,
    fc.constantFrom(2, 100),
    commands(command),
    async (limit, maxPartitions, steps) => {
      const clock = manualClock();
      const policy = rateLimit({ limit, per: 100, maxPartitions, clock });
      const granted: { at: number; partition: string }[] = [];
      for (const { wait, partition } of steps) {
        await clock.advance(wait);
        const used = granted.filter(
          (permit) => permit.partition === partition && permit.at > clock.now() - 100,
        ).length;
        const { ok } = await policy.settle(() => granted.push({ at: clock.now(), partition }), {
          partition,
        });
        if (ok || maxPartitions === 100) expect(ok).toBe(used < limit);
      }
    },
  );
  await fc.assert(property, seeded);
});

test('a large rate limit, whose permits share entries, is never over and nearly all usable', async () => {
  let now = 0;
  const policy = rateLimit({ limit: 1000, per: 1000, clock: { ...manualClock(), now: () => now } });
  const times: number[] = [];
  for (; now < 10_000; now += 0.25) await policy.settle(() => times.push(now));
  expect(times.filter((time, index) => time - (times[index - 1000] ?? -Infinity) < 1000)).toEqual(
    [],
  );
  expect(times.length).toBeGreaterThan(9800);
});

test('the bulkhead', async () => {
  const command = fc.record({
    kind: fc.constantFrom('call', 'call', 'finish', 'abort', 'resize'),
    pick: fc.nat(20),
  });
  const property = fc.asyncProperty(
    small,
    small,
    commands(command),
    async (initial, queued, steps) => {
      const clock = manualClock();
      const policy = bulkhead({ running: initial, queued });
      const finishers = new Map<number, () => void>();
      const controllers = steps.map(() => new AbortController());
      const [running, waiting]: [number[], number[]] = [[], []];
      let limit = initial;
      for (const [id, { kind, pick }] of steps.entries()) {
        if (kind === 'call') {
          void policy.settle(() => new Promise<void>((done) => finishers.set(id, done)), {
            signal: controllers[id]?.signal,
          });
          if (running.length < limit || waiting.length < queued) waiting.push(id);
        }
        if (kind === 'resize') policy.configure({ running: (limit = (pick % 4) + 1) });
        if (kind === 'abort')
          for (const gone of waiting.splice(pick % 4, 1)) controllers[gone]?.abort();
        for (const done of kind === 'finish' ? running.splice(pick % 4, 1) : []) {
          finishers.get(done)?.();
          finishers.delete(done);
        }
        running.push(...waiting.splice(0, Math.max(0, limit - running.length)));
        await clock.advance(0);
        expect([[...finishers.keys()], policy.stats().queued]).toEqual([running, waiting.length]);
      }
    },
  );
  await fc.assert(property, seeded);
});

test('the cache: no read returns a value older than the last change that ended before it began', async () => {
  const command = fc.record({
    kind: fc.constantFrom('read', 'read', 'write', 'change', 'finish', 'finish', 'wait'),
    pick: fc.nat(3),
  });
  const property = fc.asyncProperty(commands(command), async (steps) => {
    const clock = manualClock();
    const policy = cache<number>({ ttl: 100, staleWhileRevalidate: 100, loadTimeout: '1h', clock });
    const gate = held<void>();
    const reads: { floor: number; value: number }[] = [];
    let [truth, announced] = [0, 0];
    const announce = (version: number) => void (announced = Math.max(announced, version));
    const slowly = (value: number, call: any) => gate.action(call).then(() => value);
    for (const { kind, pick } of steps) {
      const floor = announced;
      if (kind === 'read')
        void policy
          .run((call) => slowly(truth, call), { cacheKey: 'a' })
          .then((value) => reads.push({ floor, value }));
      if (kind === 'write') void policy.write('a', (call) => slowly(++truth, call)).then(announce);
      if (kind === 'change') {
        truth++;
        await policy.invalidate('a');
        announce(truth);
      }
      if (kind === 'finish') gate.runs.splice(pick, 1)[0]?.resolve();
      await clock.advance(kind === 'wait' ? 70 : 0);
    }
    expect(reads.filter(({ floor, value }) => value < floor)).toEqual([]);
  });
  await fc.assert(property, seeded);
});
