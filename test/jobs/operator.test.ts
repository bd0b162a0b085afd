import { Refusal } from 'trysail';
import { createAdmin } from 'trysail/admin';
import {
  cancelJobs,
  countJobs,
  defineJob,
  type JobSummary,
  type ListJobsOptions,
  listJobs,
  pauseJobs,
  payload,
  resumeJobs,
  retryJobs,
  settleJobs,
  startWorker,
} from 'trysail/jobs';
import type { JobsTest } from 'trysail/testing';
import { expect, test } from 'vitest';
import { logger, withFrozenTime } from './frozen.js';

const name = 'mail';
const mail = defineJob(name, payload<string>());

/** Jobs whose data says what they do until `mend`: `ok`, `refuse …`, or anything else to fail. */
function office({ db }: JobsTest) {
  const runs: { id: string; idempotencyKey: string }[] = [];
  let isMended = false;
  const admin = createAdmin({ db, logger });
  return {
    runs,
    admin,
    mend: () => void (isMended = true),
    add: (id: string, data = 'ok', more = {}) => mail.add(db, { id, data, ...more }),
    statusOf: async (id: string) => (await mail.get(db, id))?.status,
    findings: async () =>
      (await admin.status()).findings
        .filter(({ code }) => code.startsWith('JOBS'))
        .map(({ level, code }) => `${level} ${code}`),
    start: (more = {}) =>
      startWorker({
        db,
        job: mail,
        logger,
        idempotent: true,
        run({ id, data }, { idempotencyKey }) {
          runs.push({ id, idempotencyKey });
          if (isMended || data === 'ok') return;
          throw data.startsWith('refuse') ? new Refusal(data) : new Error(data);
        },
        ...more,
      }),
  };
}

withFrozenTime('operating jobs', (startAt) => {
  test('lists each job once, at any page size, with those that need a person first', async () => {
    const world = await startAt();
    const { add, start } = office(world);
    const worker = await start({ idempotent: false });
    for (const id of ['1', '2']) {
      await add(`completed ${id}`);
      await add(`failed ${id}`, `refuse "${id}"\0 100%`, { key: id });
      await add(`unknown ${id}`, 'Reset.');
      await add(`waiting later ${id}`, 'ok', { delay: '1d' });
      await world.advance('1s');
    }
    await worker.stop();
    await add('waiting 1');
    await add('waiting 2', 'ok', { key: 'acme' });
    await defineJob('another', payload<number>()).add(world.db, { id: 'waiting 0', data: 0 });

    async function ids(options: ListJobsOptions): Promise<string[]> {
      const jobs: JobSummary[] = [];
      let after: string | undefined;
      do {
        const page = await listJobs(world.db, { ...options, after });
        jobs.push(...page.items);
        after = page.next;
      } while (after);
      return jobs.map(({ id }) => id);
    }
    for (const limit of [1, 3, 100]) {
      expect((await ids({ limit })).join()).toBe(
        'unknown 2,unknown 1,failed 2,failed 1,waiting 0,waiting 1,waiting 2,waiting later 1,waiting later 2,completed 2,completed 1',
      );
    }
    expect(await ids({ name: 'another' })).toEqual(['waiting 0']);
    expect(await ids({ status: ['failed', 'waiting'], key: '2' })).toEqual(['failed 2']);
    expect(await ids({ errorContains: 'refuse "1"' })).toEqual(['failed 1']);
    for (const errorContains of ['message', 'operator.test', 'refuse%'])
      expect(await ids({ errorContains })).toEqual([]);
    await expect(listJobs(world.db, { after: '17' })).rejects.toThrow('the next of a page');
  });

  test('retries the failed jobs that are chosen, with their idempotency keys', async () => {
    const world = await startAt();
    const { add, start, mend, runs, statusOf } = office(world);
    await start({ attempts: 2 });
    await add('a', 'Timed out.');
    await add('b', 'refuse: no such address');
    await world.advance('1h');
    mend();
    const chosen = { name, all: true, errorContains: 'Timed out' };
    expect(await retryJobs(world.db, { ...chosen, dryRun: true })).toEqual({
      matched: 1,
      changed: 0,
    });
    expect(await retryJobs(world.db, chosen)).toEqual({ matched: 1, changed: 1 });
    await world.advance(0);
    expect([await statusOf('a'), await statusOf('b')]).toEqual(['completed', 'failed']);
    const keys = runs.filter(({ id }) => id === 'a').map((run) => run.idempotencyKey);
    expect([keys.length, new Set(keys).size]).toEqual([3, 1]);
  });

  test('runs an unknown job again only when it is settled as not run', async () => {
    const world = await startAt();
    const { add, start, mend, runs, admin, findings, statusOf } = office(world);
    await start({ idempotent: false });
    for (const id of ['ran', 'did not', 'given up']) await add(id, 'Reset.');
    await world.advance(0);
    mend();
    expect(await findings()).toEqual(['problem JOBS_UNKNOWN']);
    expect(await admin.act('jobs.retry', { name, id: 'ran' })).toMatchObject({
      matched: 0,
      warning: 'It is unknown.',
    });
    expect(await cancelJobs(world.db, { name, id: 'ran' })).toEqual({ matched: 0, changed: 0 });

    await settleJobs(world.db, { name, id: 'ran', as: 'completed', result: { receipt: 7 } });
    await settleJobs(world.db, { name, id: 'did not', as: 'not-run' });
    await settleJobs(world.db, { name, all: true, as: 'cancelled' });
    await world.advance('1h');
    expect(await mail.result(world.db, 'ran')).toEqual({ receipt: 7 });
    expect(await statusOf('did not')).toBe('completed');
    expect(await mail.get(world.db, 'given up')).toMatchObject({
      status: 'cancelled',
      outcome: 'unknown',
    });
    expect([runs.slice(3).map(({ id }) => id), await findings()]).toEqual([['did not'], []]);
  });

  test('cancels thousands in steps, and none that was added meanwhile', async () => {
    const world = await startAt();
    const { add, statusOf } = office(world);
    await mail.addMany(
      world.db,
      Array.from({ length: 2500 }, (_, n) => ({ data: 'ok', key: 'acme', delay: n % 2 })),
    );
    await add('other', 'ok', { key: 'other' });
    const steps: number[] = [];
    async function onProgress(changed: number): Promise<void> {
      steps.push(changed);
      await world.advance('1s');
      await add(`z${changed}`, 'ok', { key: 'acme' });
    }
    expect(await cancelJobs(world.db, { name, all: true, key: 'acme', onProgress })).toEqual({
      matched: 2500,
      changed: 2500,
    });
    expect(steps).toEqual([1000, 2000, 2500]);
    expect([await statusOf('other'), await statusOf('z1000')]).toEqual(['waiting', 'waiting']);
  });

  test('pauses one key, or all, and says so', async () => {
    const world = await startAt();
    const { add, start, runs, admin, findings } = office(world);
    await start();
    await pauseJobs(world.db, { name, key: 'acme' });
    await add('paused key', 'ok', { key: 'acme' });
    await add('free key', 'ok', { key: 'other' });
    await world.advance('5m');
    expect(await findings()).toEqual(['notice JOBS_PAUSED']);
    await admin.act('jobs.pause', { name }, { reason: 'Moving house' });
    await add('no key');
    await world.advance('5m');
    expect(runs.map(({ id }) => id)).toEqual(['free key']);
    expect((await admin.status()).findings[0]).toMatchObject({
      advice: expect.stringContaining('Moving house'),
      command: 'trysail jobs resume mail',
    });

    expect((await admin.act('jobs.resume', { name })).warning).toBe('Still paused: 1 key.');
    await world.advance(0);
    await resumeJobs(world.db, { name, key: 'acme' });
    await world.advance(0);
    expect(runs.map(({ id }) => id)).toEqual(['free key', 'no key', 'paused key']);
  });

  test('refuses a misspelt name, and a selection of nothing in particular', async () => {
    const world = await startAt();
    const { add, admin, statusOf } = office(world);
    await add('a');
    const missing = { code: 'JOB_NOT_FOUND' };
    await expect(pauseJobs(world.db, { name: 'mial' })).rejects.toMatchObject(missing);
    await expect(admin.job({ name, id: 'b' })).rejects.toMatchObject(missing);
    await expect(cancelJobs(world.db, { name })).rejects.toThrow('either id, or all: true');
    await expect(admin.act('jobs.cancel', { name, id: 'a' })).rejects.toThrow('needs a reason');
    expect(await statusOf('a')).toBe('waiting');
  });

  test('status finds a job that no worker knows', async () => {
    const world = await startAt();
    const { add, start, findings } = office(world);
    await add('a');
    await add('b', 'ok', { delay: '1d' });
    expect(await findings()).toEqual(['notice JOBS_UNATTENDED']);
    await world.advance('2m');
    expect(await findings()).toEqual(['problem JOBS_UNATTENDED']);
    expect(await countJobs(world.db)).toMatchObject([
      { name, workers: 0, due: 1, delayed: 1, oldestDue: 120_000 },
    ]);
    await start();
    await world.advance(0);
    expect(await findings()).toEqual([]);
  });

  test('status tells jobs that keep failing from those that were refused', async () => {
    const world = await startAt();
    const { add, start, admin, findings } = office(world);
    await start({ backoff: { initial: '5s', max: '10s', jitter: false }, retryFor: '2m' });
    for (const id of '12345') await add(`refused ${id}`, 'refuse');
    for (const id of '12345') await add(id, 'The relay is down.');
    await world.advance('30s');
    expect(await findings()).toEqual(['notice JOBS_FAILED']);
    await world.advance('1m');
    expect((await admin.status()).findings[0]).toMatchObject({
      code: 'JOBS_RETRYING',
      message: '5 mail jobs failing again and again',
      advice: expect.stringContaining('The relay is down.'),
    });
    await world.advance('15m');
    expect(await findings()).toEqual(['problem JOBS_FAILING']);
    await add('good');
    await world.advance(0);
    expect(await findings()).toEqual(['notice JOBS_FAILED']);
    await cancelJobs(world.db, { name, all: true, status: 'failed' });
    expect(await findings()).toEqual([]);
  });

  test('status tells a backlog that a rate holds from one that has stalled', async () => {
    const world = await startAt();
    const { add, start, findings } = office(world);
    const worker = await start({ limit: { rate: { limit: 1, per: '10m' } } });
    for (const id of 'abc') await add(id);
    await world.advance('5m');
    expect(await findings()).toEqual(['notice JOBS_BEHIND']);

    await worker.stop();
    await world.advance('10m');
    await world.db.query(`
      insert into trysail.job_workers (id, name, owner, concurrency, alive_until)
      values (gen_random_uuid(), 'mail', 'a worker that takes nothing', 1, 'infinity')`);
    expect(await findings()).toEqual(['problem JOBS_STALLED']);
  });
});
