import { Refusal } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import { defineJob, payload, startWorker, type Worker } from 'trysail/jobs';
import { afterAll, beforeAll, expect } from 'vitest';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

let db: Database;
let plays = 0;

/** Runs one job to its end, which it must reach without its worker letting go of it. */
async function run(stage: Stage, options: object, before?: (worker: Worker) => unknown) {
  const job = defineJob(`job-${++plays}`, payload<string>());
  const rules = { timeout: 500, attempts: 2, backoff: { initial: 0 }, logger: stage.logger };
  const worker = await startWorker({ db, job, ...rules, ...options } as never);
  const reentries: Promise<unknown>[] = [];
  stage.reenter = () => (reentries[reentries.length] = job.get(db, 'a'));
  try {
    before?.(worker);
    await job.add(db, { id: 'a', data: 'given' });
    const result = await job.result(db, 'a').catch((error) => (stage.report(error), error.code));
    await worker.idle();
    expect(worker.stats().dropped).toBe(0);
    const { status, outcome, attempts } = (await job.get(db, 'a'))!;
    return [result, status, outcome, attempts];
  } finally {
    await Promise.allSettled(reentries);
    await worker.stop();
  }
}

const lost = () => Promise.reject(new Error('Lost.'));

const around = (title: string, work: () => unknown, ending: string): Hook => ({
  name: `WorkerHooks.aroundJob ${title}`,
  kind: 'awaited',
  good: (_attempt, next) => next(),
  nonsense: [undefined],
  async play(stage) {
    let runs = 0;
    const hooks = { aroundJob: stage.hook };
    const seen = await run(stage, { idempotent: false, run: () => (runs++, work()), hooks });
    expect([runs, seen[0]]).toEqual(runs ? [1, ending] : [0, 'JOB_FAILED']);
    return seen;
  },
});

describeWith('postgres', 'the hooks of jobs', () => {
  const postgres = usePostgres({ settings: { fsync: 'off' } });
  beforeAll(async () => void (db = await openDatabase(await postgres.createDatabase())));
  afterAll(() => db.close());

  describeHooks([
    {
      name: 'RunHandler.run',
      kind: 'awaited',
      good: () => 7,
      play: (stage) => run(stage, { idempotent: true, run: stage.hook }),
    },
    {
      name: 'TransactionHandler.transaction',
      kind: 'awaited',
      good: () => 7,
      play: (stage) => run(stage, { transaction: stage.hook }),
    },
    {
      name: 'RunHandler.verify',
      kind: 'awaited',
      good: () => ({ state: 'done', value: 7 }),
      nonsense: [true, undefined, { state: 'maybe' }],
      async play(stage) {
        const seen = await run(stage, {
          idempotent: false,
          run: lost,
          verify: stage.hook,
          retryFor: 0,
        });
        expect(seen[3]).toBe(1);
        return seen;
      },
    },
    {
      name: 'CommonWorkerOptions.classify',
      kind: 'sync',
      good: () => 'refused',
      play: (stage) => run(stage, { idempotent: true, run: lost, classify: stage.hook }),
    },
    around('around a job that works', () => 'done', 'done'),
    around('around one that is refused', () => Promise.reject(new Refusal('No.')), 'JOB_FAILED'),
    {
      name: 'Worker.on',
      kind: 'listener',
      good() {},
      play: (stage) =>
        run(stage, { idempotent: true, run: () => 7 }, (worker) =>
          worker.on('completed', stage.hook),
        ),
    },
  ]);
});
