import { describe, expect, it } from 'vitest';
import { manualClock } from '../testing/manual-clock.js';
import { ScanFloor } from './scan-floor.js';

function start(interval?: number) {
  const clock = manualClock();
  const floor = new ScanFloor(0, clock, interval);
  const surveys: string[] = [];
  const raise = (meanwhile?: () => void) =>
    floor.advance(async (before, rescan) => {
      surveys.push(rescan ? 'all' : `from ${before}`);
      meanwhile?.();
      return before + 1;
    });
  return { clock, floor, surveys, raise };
}

describe('ScanFloor', () => {
  it('surveys from the last floor at its interval, and everything once a minute', async () => {
    const { clock, floor, surveys, raise } = start(500);
    for (const wait of [0, 499, 1, 59_000, 500, 500]) {
      await clock.advance(wait);
      await raise();
    }
    expect(surveys).toEqual(['all', 'from 1', 'from 2', 'all', 'from 4']);
    expect(floor.current).toBe(5);
  });

  it('starts again from the bottom, at once, after a survey fails', async () => {
    const { clock, floor, surveys, raise } = start(500);
    await raise();
    await clock.advance(500);
    await expect(floor.advance(() => Promise.reject(new Error('lost')))).rejects.toThrow('lost');
    expect(floor.current).toBe(0);
    await raise();
    expect(surveys).toEqual(['all', 'all']);
  });

  it('keeps a reset that comes during a survey for the next one', async () => {
    const { floor, surveys, raise } = start();
    await raise();
    await raise(() => floor.reset());
    await raise();
    expect(surveys).toEqual(['all', 'from 1', 'all']);
  });
});
