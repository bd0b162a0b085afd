import { type Database, openDatabase } from 'trysail/database';
import { jobsSchema } from 'trysail/jobs';
import type { JobsTest } from 'trysail/testing';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { liveWorkers } from '../../src/jobs/worker/live-workers.js';
import { freezeTime } from '../../src/testing/database-time.js';
import { testOn } from '../../src/testing/test-jobs.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';

export const logger = { info() {}, warn() {}, error() {} };

/** Gives a test empty tables, and a clock that stands at `start`. */
export type StartAt = (start?: string) => Promise<JobsTest>;

const EMPTY = `
  truncate trysail.jobs, trysail.job_schedules, trysail.job_pauses, trysail.job_workers,
    trysail.job_starts`;

/** Runs a suite on both engines, each with a database whose clock the tests move. */
export function withFrozenTime(title: string, suite: (startAt: StartAt) => void): void {
  function runOn(open: () => Promise<Database>): void {
    let db: Database;
    beforeAll(async () => {
      db = await open();
      await freezeTime(db);
      await db.ensure(jobsSchema);
    });
    afterAll(() => db?.close());
    suite(async (start = '2030-01-01T00:00Z') => {
      await db.query(EMPTY);
      onTestFinished(async () => {
        await Promise.all(liveWorkers(db).map(({ worker }) => worker.stop()));
      });
      return testOn(db, new Date(start));
    });
  }
  describe(`${title} on the embedded engine`, () => {
    runOn(() => openDatabase({ memory: true, logger }));
  });
  describeWith('postgres', `${title} on PostgreSQL`, () => {
    const postgres = usePostgres();
    runOn(async () => openDatabase(await postgres.createDatabase(), { logger }));
  });
}
