import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  currentRequestDeadline,
  RequestDeadline,
  withRequestDeadline,
} from '../core/request-deadline.js';
import { manualClock } from '../testing/manual-clock.js';
import { type LoopOptions, startLoop } from './loop.js';

function start(pass: LoopOptions['run'], options: Partial<LoopOptions> = {}) {
  const clock = manualClock();
  const logger = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const run = vi.fn(pass);
  const loop = startLoop({ name: 'test', run, interval: 1000, clock, logger, ...options });
  onTestFinished(() => loop.stop());
  return { loop, run, clock, logger };
}

describe('the background loop', () => {
  it('runs at once, then at each poll and each wake', async () => {
    const { loop, run, clock } = start(async () => {});
    await clock.advance(999);
    expect(run).toHaveBeenCalledTimes(1);
    await clock.advance(1);
    expect(run).toHaveBeenCalledTimes(2);
    loop.wake();
    await expect.poll(() => run.mock.calls.length).toBe(3);
  });

  it('turns any number of wakes during a pass into one more pass', async () => {
    let finish = () => {};
    const { loop, run, clock } = start(async () => {});
    run.mockImplementationOnce(() => new Promise<void>((resolve) => (finish = resolve)));
    await clock.advance(0);
    for (let wakes = 0; wakes < 5; wakes++) loop.wake();
    expect(run).toHaveBeenCalledTimes(1);
    finish();
    await expect.poll(() => clock.pendingTimers()).toBe(1);
    expect(run).toHaveBeenCalledTimes(2);
  });

  it('comes back when a pass asks, but never later than the interval', async () => {
    const answers = [true, 50, 99_000];
    const times: number[] = [];
    const { clock } = start(async () => {
      times.push(clock.now());
      return answers.shift();
    });
    await expect.poll(() => clock.pendingTimers()).toBe(1);
    await clock.advance(1050);
    expect(times).toEqual([0, 0, 50, 1050]);
  });

  it('backs off after failures whatever wakes it, and logs ever less often', async () => {
    const onError = vi.fn();
    const { loop, run, clock, logger } = start(() => Promise.reject(new Error('down')), {
      backoff: () => 100,
      onError,
    });
    await clock.advance(0);
    loop.wake();
    await clock.advance(99);
    expect(run).toHaveBeenCalledTimes(1);
    await clock.advance(801);
    expect(onError).toHaveBeenCalledTimes(10);
    expect(logger.error.mock.calls.map(([fields]) => fields.failures)).toEqual([1, 2, 4, 8]);
    run.mockResolvedValue(undefined);
    await clock.advance(100);
    loop.wake();
    await expect.poll(() => run.mock.calls.length).toBe(12);
  });

  it('stops by telling the pass in progress and waiting for it', async () => {
    let finished = false;
    const { loop, clock } = start(async (signal) => {
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
      await new Promise(setImmediate);
      finished = true;
    });
    await clock.advance(0);
    await loop.stop();
    expect(finished).toBe(true);
    expect(clock.pendingTimers()).toBe(0);
  });

  it('is free of the deadline of the request that started it', async () => {
    const deadline = new RequestDeadline(manualClock(), 10, false);
    const seen: unknown[] = [];
    withRequestDeadline(deadline, () =>
      start(async () => void seen.push(currentRequestDeadline())),
    );
    await expect.poll(() => seen).toEqual([undefined]);
  });
});
