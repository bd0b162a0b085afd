import { type Database, openDatabase } from 'trysail/database';
import {
  defineJob,
  type JobDefinition,
  payload,
  startWorker,
  type Worker,
  type WorkerOptions,
} from 'trysail/jobs';
import { afterAll, beforeAll, describe, expect, onTestFinished } from 'vitest';
import { liveWorkers } from '../../src/jobs/worker/live-workers.js';
import { quiet } from '../sagas/support.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';

let names = 0;

/** A kind of job that no other test has, so that tests can share a database. */
export const newJob = <Data = number>() => defineJob(`job-${++names}`, payload<Data>());

/** Starts a worker that stops when the test ends. */
export async function work<Input, Data>(options: WorkerOptions<Input, Data>): Promise<Worker> {
  const worker = await startWorker({
    logger: quiet,
    stopTimeout: 0,
    backoff: { initial: 1 },
    ...options,
  });
  onTestFinished(() => worker.stop());
  return worker;
}

export async function untilStatus(
  db: Database,
  job: Pick<JobDefinition, 'get'>,
  id: string,
  status: string,
): Promise<void> {
  await expect.poll(async () => (await job.get(db, id))?.status).toBe(status);
}

/** Runs all that may run now, and gives the milliseconds until more may. */
export const untilNext = async (worker: Worker): Promise<number | undefined> =>
  liveWorkers(worker.db)
    .find((live) => live.worker === worker)
    ?.runDue();

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** Runs a suite on each engine, with one database for all of its tests. */
export function onBothEngines(title: string, suite: (database: () => Database) => void): void {
  const on = (source: () => Promise<Parameters<typeof openDatabase>[0]>): void => {
    let db: Database;
    beforeAll(async () => {
      db = await openDatabase(await source());
    });
    afterAll(() => db?.close());
    suite(() => db);
  };
  describe(`${title}, on the embedded engine`, () =>
    on(async () => ({ memory: true, logger: quiet })));
  describeWith('postgres', `${title}, on PostgreSQL`, () => {
    const postgres = usePostgres();
    on(() => postgres.createDatabase());
  });
}
