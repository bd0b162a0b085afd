import { describe, expect, it, vi } from 'vitest';
import { manualClock } from '../testing/manual-clock.js';
import { PRUNE_BATCH, pruneAll, pruneOnUse, startPruning } from './prune.js';

function table(expired: number) {
  const it = {
    expired,
    prune: async () => {
      const rowCount = Math.min(it.expired, PRUNE_BATCH);
      it.expired -= rowCount;
      return { rowCount };
    },
  };
  return it;
}

const environment = () => ({
  name: 'test',
  clock: manualClock(),
  logger: { info: vi.fn(), warn: vi.fn(), error: vi.fn() },
});

describe('pruning', () => {
  it('goes on until a batch is not full', async () => {
    expect(await pruneAll(table(2 * PRUNE_BATCH + 1).prune)).toBe(2 * PRUNE_BATCH + 1);
  });

  it('empties every table at once, and looks again a minute later', async () => {
    const [large, small] = [table(3 * PRUNE_BATCH), table(1)];
    const options = environment();
    const loop = startPruning({ ...options, prune: [large.prune, small.prune] });
    await expect.poll(() => large.expired + small.expired).toBe(0);
    await options.clock.advance(0);
    small.expired = 5;
    await options.clock.advance(59_000);
    expect(small.expired).toBe(5);
    await options.clock.advance(1000);
    expect(small.expired).toBe(0);
    await loop.stop();
  });

  it('rides on use at most once a minute, and outlives a failure', async () => {
    const prune = vi.fn(table(0).prune).mockRejectedValueOnce(new Error('down'));
    const options = environment();
    const use = pruneOnUse({ ...options, prune: [prune] });
    use();
    use();
    await options.clock.advance(0);
    await options.clock.advance(59_000);
    use();
    expect(prune).toHaveBeenCalledTimes(1);
    expect(options.logger.warn).toHaveBeenCalledTimes(1);
    await options.clock.advance(1000);
    use();
    expect(prune).toHaveBeenCalledTimes(2);
  });
});
