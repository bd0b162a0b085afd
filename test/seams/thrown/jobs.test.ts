import { outcomeOf } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import { afterAll, beforeAll, expect } from 'vitest';
import { newJob, work } from '../../jobs/setup.js';
import { fail } from '../../sagas/support.js';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { type Catch, describeCatches } from './suite.js';

let db: Database;

/** Runs a job to its end. Whatever was thrown, its worker keeps it, and its record stays small. */
async function run(options: object) {
  const job = newJob();
  const { id } = await job.add(db, { data: 1 });
  const worker = await work({ db, job, attempts: 2, backoff: { initial: 0 }, ...options } as never);
  await worker.idle();
  await job.result(db, id).catch((error) => expect(error).toMatchObject({ name: 'JobError' }));
  expect(worker.stats().dropped).toBe(0);
  const ended = await job.get(db, id);
  expect(JSON.stringify(ended).length).toBeLessThan(50_000);
  return ended;
}

const error = { name: expect.any(String), message: expect.any(String) };
const REFUSED = { status: 'failed', attempts: 1, outcome: 'refused' };

const handler = (
  name: string,
  options: (thrower: () => never) => object,
  ending: object,
): Catch => ({
  name,
  async play(make, odd) {
    const isRefused = !odd && outcomeOf(make()) === 'refused';
    expect(await run(options(() => fail(make())()))).toMatchObject({
      ...(isRefused ? REFUSED : ending),
      error,
    });
  },
});

describeWith('postgres', 'what is thrown in jobs', () => {
  const postgres = usePostgres({ settings: { fsync: 'off' } });
  beforeAll(async () => void (db = await openDatabase(await postgres.createDatabase())));
  afterAll(() => db.close());

  describeCatches([
    handler('an idempotent job', (run) => ({ run, idempotent: true }), {
      status: 'failed',
      attempts: 2,
      outcome: 'unknown',
    }),
    handler('a job that runs at most once', (run) => ({ run, idempotent: false }), {
      status: 'unknown',
      attempts: 1,
    }),
    handler("a job's transaction", (transaction) => ({ transaction }), {
      status: 'failed',
      attempts: 2,
      outcome: 'not-run',
    }),
    handler('aroundJob', (aroundJob) => ({ run() {}, idempotent: false, hooks: { aroundJob } }), {
      status: 'failed',
      attempts: 2,
      outcome: 'not-run',
    }),
    {
      name: 'verify',
      async play(make) {
        const options = { run: fail(new Error('Lost.')), idempotent: false, retryFor: 0 };
        expect(await run({ ...options, verify: () => Promise.reject(make()) })).toMatchObject({
          status: 'unknown',
          attempts: 1,
        });
      },
    },
  ]);
});
