import { describe, expect, it } from 'vitest';
import { type IsolateOptions, isolateFailure } from './isolate.js';

/** Runs items such as `a1`, of which those that end in `!` fail their batch. */
async function isolate(items: string[], options?: Partial<IsolateOptions<string, string>>) {
  const batches: string[] = [];
  const done: string[] = [];
  const settled = await isolateFailure(items, {
    async run(batch) {
      batches.push(batch.join(' '));
      const bad = batch.find((item) => item.endsWith('!'));
      if (bad) throw bad;
      done.push(...batch);
      return batch.map((item) => item.toUpperCase());
    },
    ...options,
  });
  const outcomes = settled.map((one) => (one.ok ? one.value : `threw ${String(one.error)}`));
  return { batches, done, outcomes };
}

describe('isolateFailure', () => {
  it('halves a batch until the culprit fails alone, and does the rest once, in order', async () => {
    const { done, outcomes } = await isolate(['a1', 'a2!', 'a3', 'b1', 'b2']);
    expect(done).toEqual(['a1', 'a3', 'b1', 'b2']);
    expect(outcomes).toEqual(['A1', 'threw a2!', 'A3', 'B1', 'B2']);
  });

  it('runs a suspect alone at once', async () => {
    const { batches } = await isolate(['a', 'b', 'c!', 'd', 'e'], {
      suspectOf: (error, items) => items.indexOf(error as string),
    });
    expect(batches).toEqual(['a b c! d e', 'a b', 'c!', 'd e']);
  });

  it('still finds the culprit when the suspect is innocent', async () => {
    const { outcomes } = await isolate(['a!', 'b', 'c'], {
      suspectOf: (_, items) => items.length - 1,
    });
    expect(outcomes).toEqual(['threw a!', 'B', 'C']);
  });

  it('fails them all when no one item can be the cause', async () => {
    const { batches, outcomes } = await isolate(['a', 'b!'], { shouldSplit: () => false });
    expect(batches).toHaveLength(1);
    expect(outcomes).toEqual(['threw b!', 'threw b!']);
  });
});
