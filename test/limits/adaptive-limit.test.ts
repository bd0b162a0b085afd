import { type AdaptiveLimitOptions, adaptiveLimit, pipeline, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import { describe, expect, it } from 'vitest';
import { loadOn, type SHAPES, SimulatedService, seeded } from './support/simulation.js';

const TIME = 50;

/** Ten workers of 50 ms: a capacity of 200 calls a second. */
function simulate(shape: keyof typeof SHAPES = 'steady', options: AdaptiveLimitOptions = {}) {
  const clock = manualClock();
  const service = new SimulatedService(clock, 10, TIME, shape);
  const policy = adaptiveLimit({ clock, ...options });
  const offer = loadOn(clock, async () => (await policy.settle(service.work)).ok);
  return { clock, service, policy, offer };
}

/** Whatever the limit was for most of the time, as it dips for a moment in each probe. */
async function usualLimit({ offer, policy }: ReturnType<typeof simulate>): Promise<number> {
  const limits: number[] = [];
  while (limits.length < 9) limits.push(await offer(600, 1).then(() => policy.stats().limit));
  return limits.toSorted((a, b) => a - b)[4] as number;
}

const forever = (): Promise<never> => new Promise(() => {});

describe('at three times capacity', () => {
  it.each(['steady', 'exponential', 'mixed'] as const)(
    'keeps goodput with %s latencies',
    async (shape) => {
      const { offer, service } = simulate(shape);
      await offer(100, 10);
      await offer(600, 5);
      const spell = await offer(600, 60);
      expect(spell.goodput).toBeGreaterThan(0.9 * service.capacity);
      expect(spell.mean).toBeLessThan(3 * TIME);
    },
  );

  it('finds the baseline though it starts in overload, far above it', async () => {
    const { offer, policy } = simulate('steady', { initial: 200 });
    await offer(600, 20);
    expect((await offer(600, 10)).p99).toBeLessThan(3 * TIME);
    expect(policy.stats().baseline).toBeCloseTo(TIME, -1);
  });

  it('follows capacity down and up again', async () => {
    const simulation = simulate();
    const { offer, service } = simulation;
    for (const workers of [10, 5, 10]) {
      service.workers = workers;
      await offer(600, 3);
      expect(Math.abs((await usualLimit(simulation)) - 2 * workers)).toBeLessThanOrEqual(2);
      expect((await offer(600, 5)).goodput).toBeGreaterThan(0.9 * service.capacity);
    }
  });

  it('stays within min and max, also as they change', async () => {
    const { offer, policy } = simulate('steady', { min: 4, max: 6 });
    const limits = [policy.stats().limit];
    policy.on('limitChanged', ({ to }) => limits.push(to));
    await offer(600, 5);
    expect(limits.filter((limit) => limit < 4 || limit > 6)).toEqual([]);
    policy.configure({ min: 30, max: 40 });
    expect(limits.at(-1)).toBe(30);
    expect(() => policy.configure({ max: 29 })).toThrow(/min \(30\) must not be above max/);
  });

  it('sheds low priority first', async () => {
    const { clock, service, policy } = simulate();
    const [high, low] = (['high', 'low'] as const).map((priority) => ({
      priority,
      calls: 0,
      ok: 0,
    }));
    const random = seeded(5);
    await loadOn(clock, async () => {
      const kind = (random() < 0.1 ? high : low)!;
      const { ok } = await policy.settle(service.work, { priority: kind.priority });
      kind.calls++;
      kind.ok += Number(ok);
      return ok;
    })(600, 20);
    expect(high!.ok / high!.calls).toBeGreaterThan(0.95);
    expect(low!.ok / low!.calls).toBeLessThan(0.35);
  });
});

describe('just past capacity', () => {
  it.each([1.03, 1.1, 1.3])('notices the queue that %s times the load builds', async (load) => {
    const { offer, service } = simulate('steady', { initial: 100 });
    await offer(100, 10);
    await offer(load * service.capacity, 40);
    const { goodput, mean } = await offer(load * service.capacity, 40);
    expect(goodput).toBeGreaterThan(0.85 * service.capacity);
    expect(mean).toBeLessThan(4 * TIME);
  });
});

describe('a service with capacity to spare', () => {
  it.each(['steady', 'exponential', 'mixed'] as const)(
    'loses no call with %s latencies',
    async (shape) => {
      const { offer, service } = simulate(shape);
      service.workers = Infinity;
      await offer(1000, 5);
      expect((await offer(1000, 20)).failed).toBe(0);
    },
  );

  it('is not taken for overloaded for long when it becomes slower by nature', async () => {
    const { offer, service } = simulate();
    service.workers = Infinity;
    await offer(200, 10);
    service.time *= 5;
    await offer(200, 8);
    expect((await offer(200, 20)).failed).toBe(0);
  });

  it('keeps its limit when it answers 503 at random', async () => {
    const { clock, service, policy } = simulate();
    service.workers = Infinity;
    const random = seeded(7);
    const flaky = () =>
      service.work().then(() => (random() < 0.2 ? Promise.reject({ status: 503 }) : 1));
    const offer = loadOn(clock, async () => (await policy.settle(flaky)).ok);
    await offer(400, 5);
    expect((await offer(400, 20)).failed).toBeLessThan(0.22);
  });
});

describe('signs of overload', () => {
  it('settles near the cap of a service that answers 429 past it', async () => {
    const { clock, service, policy } = simulate();
    let inHand = 0;
    let refusals = 0;
    const capped = async (): Promise<void> => {
      if (inHand >= 10) throw { status: 429, count: refusals++ };
      inHand++;
      await service.work().then(() => inHand--);
    };
    const offer = loadOn(clock, async () => (await policy.settle(capped)).ok);
    await offer(600, 10);
    refusals = 0;
    const { goodput } = await offer(600, 30);
    expect(goodput).toBeGreaterThan(0.7 * service.capacity);
    // Without a limit, two calls in three would be refused.
    expect(refusals / (600 * 30)).toBeLessThan(0.15);
  });

  it('falls to min while calls time out, and recovers', async () => {
    const { clock, service, policy, offer } = simulate();
    const guarded = pipeline(policy, timeout(100, { clock }));
    const hang = (call: { onAbort(listener: () => void): unknown }) =>
      new Promise<void>((resolve) => call.onAbort(resolve));
    await offer(150, 3);
    await loadOn(clock, async () => (await guarded.settle(hang)).ok)(150, 10);
    expect(policy.stats().limit).toBe(2);
    await offer(150, 5);
    expect((await offer(150, 10)).goodput).toBeGreaterThan(0.7 * service.capacity);
  });

  it('learns nothing from quick failures', async () => {
    const { clock, policy } = simulate();
    const fail = () => Promise.reject(new Error('No such user.'));
    await loadOn(clock, async () => (await policy.settle(fail)).ok)(600, 2);
    expect(policy.stats()).toMatchObject({ limit: 20, baseline: undefined, running: 0 });
  });
});

it('rejects past the limit as not run', async () => {
  const policy = adaptiveLimit({ initial: 2 });
  void policy.run(forever);
  void policy.run(forever);
  await expect(policy.run(forever)).rejects.toMatchObject({
    code: 'OVERLOADED',
    outcome: 'not-run',
  });
});
