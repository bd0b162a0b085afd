import { type Duration, parseDuration } from '../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../core/environment.js';
import { UsageError } from '../core/errors.js';
import { date, optional, readOptions } from '../core/options.js';
import { openDatabase } from '../database/open.js';
import type { Database } from '../database/types.js';
import { liveWorkers } from '../jobs/worker/live-workers.js';
import { freezeTime, setTime } from './database-time.js';

/** What `testJobs` takes. */
export interface TestJobsOptions extends Pick<EnvironmentOptions, 'logger'> {
  /** The time at which the test begins. Default: now. */
  start?: Date | undefined;
}

/** A database whose time moves only when it is told to. */
export interface JobsTest {
  /** Add jobs to it, and start workers on it. */
  readonly db: Database;
  /** The database's time. */
  now: () => Date;
  /** Moves time on by a duration or to a date, and runs each job, retry and tick at its own instant. */
  advance: (by: Duration | Date) => Promise<void>;
  /** Stops the workers, and closes the database. */
  close: () => Promise<void>;
}

const rules = { start: optional(date), logger: environmentRules.logger };

/** Opens an embedded database on which real workers run days of jobs and schedules without waiting. */
export async function testJobs(options?: TestJobsOptions): Promise<JobsTest> {
  const { start = new Date(), logger } = readOptions('testJobs', options, rules);
  const db = await openDatabase({ memory: true, logger });
  await freezeTime(db);
  return testOn(db, start);
}

/** The same on a database whose clock is already frozen. */
export async function testOn(db: Database, start: Date): Promise<JobsTest> {
  let time = start.getTime();
  let isAdvancing = false;
  await setTime(db, time);

  async function advance(by: Duration | Date): Promise<void> {
    const label = 'advance: the time';
    const until = by instanceof Date ? +date(by, label) : time + parseDuration(by, label);
    if (until < time)
      throw new UsageError(`advance cannot go back from ${new Date(time).toISOString()}.`);
    if (isAdvancing) throw new UsageError('advance is still running: await it first.');
    isAdvancing = true;
    try {
      for (let wait = await runAllDue(db); time < until; wait = await runAllDue(db)) {
        time = Math.min(until, time + Math.max(1, Math.ceil(wait)));
        await setTime(db, time);
      }
    } finally {
      isAdvancing = false;
    }
  }

  return {
    db,
    now: () => new Date(time),
    advance,
    async close() {
      await Promise.all(liveWorkers(db).map(({ worker }) => worker.stop()));
      await db.close();
    },
  };
}

/** Runs all that is due, and gives the milliseconds until more will be. */
async function runAllDue(db: Database): Promise<number> {
  const ended = (): number => liveWorkers(db).reduce((sum, { ends }) => sum + ends(), 0);
  // A job may add another for a worker that has already looked, or let a waiting tick go ahead.
  for (;;) {
    const before = ended();
    const waits = await Promise.all(liveWorkers(db).map(({ runDue }) => runDue()));
    if (ended() === before) return Math.min(...waits);
  }
}
