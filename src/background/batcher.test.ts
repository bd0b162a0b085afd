import { describe, expect, it } from 'vitest';
import { createBatcher } from './batcher.js';

const range = (length: number) => Array.from({ length }, (_, index) => index);

describe('the batcher', () => {
  it('runs items together, in order, and gives each its own result', async () => {
    const batches: (readonly number[])[] = [];
    const batcher = createBatcher<number, number>({
      size: 4,
      async run(items) {
        batches.push(items);
        return items.map((item) => item * 2);
      },
    });
    const results = await Promise.all(range(6).map((item) => batcher.add(item)));
    expect(results).toEqual([0, 2, 4, 6, 8, 10]);
    expect(batches).toEqual([range(4), [4, 5]]);
  });

  it('fails a bad item alone, in few tries', async () => {
    const done: number[] = [];
    let tries = 0;
    const batcher = createBatcher<number>({
      size: 256,
      async run(items) {
        tries++;
        if (items.includes(77)) throw new Error('bad');
        done.push(...items);
      },
    });
    const outcomes = await Promise.allSettled(range(256).map((item) => batcher.add(item)));
    expect(range(256).filter((item) => outcomes[item]?.status === 'rejected')).toEqual([77]);
    expect(done).toEqual(range(256).filter((item) => item !== 77));
    expect(tries).toBe(17);
  });

  it('does not split a failure that no item caused', async () => {
    let tries = 0;
    const batcher = createBatcher<number>({
      size: 10,
      run: () => Promise.reject(new Error(`outage ${++tries}`)),
      shouldSplit: () => false,
    });
    const errors = await Promise.all(range(3).map((item) => batcher.add(item).catch(String)));
    expect(errors).toEqual(Array(3).fill('Error: outage 1'));
  });

  it('keeps to its concurrency, and drains', async () => {
    let running = 0;
    let most = 0;
    const batcher = createBatcher<number>({
      size: 2,
      concurrency: 3,
      async run() {
        most = Math.max(most, ++running);
        await new Promise(setImmediate);
        running--;
      },
    });
    for (const item of range(40)) void batcher.add(item);
    expect(batcher.pending).toBe(40);
    await batcher.drain();
    expect([batcher.pending, running, most]).toEqual([0, 0, 3]);
  });
});
