import { expect, it } from 'vitest';
import { describeWith } from '../test/support/describe-with.js';
import { LOST_COMMIT, total } from './checker/tally.js';
import { SERVERS } from './cluster/layout.js';
import { faultRun } from './fault-run.js';

describeWith(SERVERS, 'a short fault run', () => {
  it('keeps every guarantee', { timeout: 300_000 }, async () => {
    const summary = await faultRun({ seed: 1, seconds: 12, profile: 'light' });

    expect(summary.violations).toEqual([]);
    expect(summary.witnessed[LOST_COMMIT]).toBeGreaterThan(0);
    expect(summary.faults).toMatchObject({ 'kill-process': expect.any(Number) });
    expect(total(summary.faults)).toBeGreaterThan(10);
    expect(Object.keys(summary.operations)).toEqual(
      expect.arrayContaining(['events', 'transfers with keys in postgres', 'sagas completed']),
    );
  });
});
