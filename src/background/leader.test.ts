import { describe, expect, it } from 'vitest';
import { manualClock } from '../testing/manual-clock.js';
import { LeaderLease, type LeaderStore } from './leader.js';

function setUp() {
  const clock = manualClock();
  let lease = { owner: '', until: 0 };
  const store: LeaderStore = {
    async take(owner, length) {
      if (lease.owner !== owner && lease.until > clock.now()) return false;
      lease = { owner, until: clock.now() + length };
      return true;
    },
    release: async (owner) => lease.owner === owner && (lease.until = 0),
  };
  const [first, second] = [
    new LeaderLease(store, 3000, clock),
    new LeaderLease(store, 3000, clock),
  ];
  return { clock, first, second, held: () => [first.held, second.held] };
}

describe("a leader's lease", () => {
  it('stays with a leader that renews it, and leaves one that does not', async () => {
    const { clock, first, second, held } = setUp();
    for (let round = 0; round < 5; round++) {
      expect([await first.keep(), await second.keep()]).toEqual([1000, 150]);
      expect(held()).toEqual([true, false]);
      await clock.advance(1000);
    }
    await clock.advance(2000);
    await second.keep();
    expect(held()).toEqual([false, true]);
  });

  it('passes on at the next look once it is released', async () => {
    const { clock, first, second, held } = setUp();
    await first.keep();
    const wait = await second.keep();
    await first.release();
    await clock.advance(wait);
    await second.keep();
    expect(held()).toEqual([false, true]);
  });
});
