import { setTimeout as pause } from 'node:timers/promises';
import pg from 'pg';
import { openDatabase } from 'trysail/database';
import { defineJob, payload, startWorker } from 'trysail/jobs';

export const CONCURRENCY = 500;

/** A worker that is running. */
export interface Working {
  /** Called once every handler has returned. Resolves when all of that is stored. */
  stored(): Promise<unknown>;
  stop(): Promise<unknown>;
}

/** A queue of empty jobs. */
export interface Queue {
  add(): Promise<unknown>;
  addMany(count: number): Promise<unknown>;
  work(handle: () => void): Promise<Working>;
}

export const empty = defineJob('empty', payload<object>());
const times = <Item>(length: number, item: Item): Item[] => Array.from({ length }, () => item);

async function untilNone(pool: pg.Pool, rows: string): Promise<void> {
  while ((await pool.query(`select from ${rows} limit 1`)).rowCount) await pause(2);
}

async function trysail(url: string): Promise<Queue> {
  const db = await openDatabase(url);
  return {
    add: () => empty.add(db, { data: {} }),
    addMany: (count) => empty.addMany(db, times(count, { data: {} })),
    async work(run) {
      const worker = await startWorker({
        db,
        job: empty,
        idempotent: true,
        run,
        concurrency: CONCURRENCY,
      });
      return { stored: () => worker.idle(), stop: () => worker.stop() };
    },
  };
}

async function graphileWorker(url: string): Promise<Queue> {
  const { Logger, makeWorkerUtils, run } = await import('graphile-worker');
  const pgPool = new pg.Pool({ connectionString: url });
  const shared = { pgPool, logger: new Logger(() => () => {}) };
  const utils = await makeWorkerUtils(shared);
  await utils.migrate();
  return {
    add: () => utils.addJob('empty', {}),
    addMany: (count) => utils.addJobs(times(count, { identifier: 'empty', payload: {} })),
    async work(handle) {
      const worker = {
        localQueue: { size: CONCURRENCY },
        completeJobBatchDelay: 0,
        failJobBatchDelay: 0,
      };
      const runner = await run({
        ...shared,
        concurrency: CONCURRENCY,
        noHandleSignals: true,
        taskList: { empty: handle },
        preset: { worker },
      });
      return {
        stored: () => untilNone(pgPool, 'graphile_worker._private_jobs'),
        stop: () => runner.stop(),
      };
    },
  };
}

async function pgBoss(url: string): Promise<Queue> {
  const { PgBoss } = await import('pg-boss');
  const boss = new PgBoss({
    connectionString: url,
    supervise: false,
    schedule: false,
    useListenNotify: true,
  });
  await boss.start();
  await boss.createQueue('empty', { notify: true });
  const pool = new pg.Pool({ connectionString: url });
  return {
    add: () => boss.send('empty', {}),
    addMany: (count) => boss.insert('empty', times(count, { data: {} })),
    async work(handle) {
      const options = {
        batchSize: CONCURRENCY / 2,
        localConcurrency: 2,
        burstWhenBatchFull: true,
        pollingIntervalSeconds: 0.5,
      };
      await boss.work('empty', options, async (jobs) => jobs.forEach(handle));
      return {
        stored: () => untilNone(pool, `pgboss.job where state < 'completed'`),
        stop: () => boss.offWork('empty'),
      };
    },
  };
}

async function bullMq(url: string): Promise<Queue> {
  const bullmq = await import('bullmq');
  const { Redis } = await import('ioredis');
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const queue = new bullmq.Queue('empty', { connection });
  return {
    add: () => queue.add('empty', {}),
    addMany: (count) => queue.addBulk(times(count, { name: 'empty', data: {} })),
    async work(handle) {
      const worker = new bullmq.Worker('empty', async () => handle(), {
        connection,
        concurrency: CONCURRENCY,
      });
      async function stored(): Promise<void> {
        while (await queue.getActiveCount()) await pause(2);
      }
      return { stored, stop: () => worker.close() };
    },
  };
}

export const ON_REDIS = 'BullMQ on Redis';

export const contenders: Record<string, (url: string) => Promise<Queue>> = {
  Trysail: trysail,
  'graphile-worker': graphileWorker,
  'pg-boss': pgBoss,
  [ON_REDIS]: bullMq,
};
