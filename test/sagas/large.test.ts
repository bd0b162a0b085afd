import { expect, onTestFinished, test } from 'vitest';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';

const LARGE = 900_000;

describeWith('postgres', 'large sagas on a heap of 128 MB', () => {
  const postgres = usePostgres();

  async function run(scenario: string, count: number): Promise<unknown> {
    const child = startChild(new URL('large-worker.ts', import.meta.url), {
      args: [await postgres.createDatabase(), scenario, String(count)],
      execArgv: ['--max-old-space-size=128'],
    });
    onTestFinished(() => child.stop());
    return child.message();
  }

  test('25 sagas with 7 results of 900 kB, woken together, all finish', async () => {
    expect(await run('woken', 25)).toEqual({ length: 175 * LARGE, stepsRun: 175 });
  });

  test('so do 25 that are started together, and no step runs twice', async () => {
    expect(await run('growing', 25)).toEqual({ length: 175 * LARGE, stepsRun: 175 });
  });

  test('so does a backlog of large inputs and signals', async () => {
    expect(await run('inputs', 80)).toMatchObject({ length: 160 * LARGE });
  });

  test('callers that ask for 160 large results at once all get theirs', async () => {
    expect(await run('waiters', 160)).toMatchObject({ length: 160 * LARGE });
  });

  test('a saga larger than the budget runs, though small ones keep coming', async () => {
    expect(await run('oversized', 1)).toEqual({ length: 25 * LARGE, stepsRun: 25 });
  });

  test('a saga larger than the heap is stuck, and the worker goes on', async () => {
    expect(await run('hopeless', 160)).toEqual({ length: LARGE, stepsRun: 1 });
  });
});
