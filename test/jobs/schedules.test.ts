import { Refusal } from 'trysail';
import { createAdmin } from 'trysail/admin';
import {
  defineJob,
  listSchedules,
  pauseJobs,
  payload,
  resumeJobs,
  retryJobs,
  type Schedule,
  startWorker,
  type WorkerOptions,
} from 'trysail/jobs';
import type { JobsTest } from 'trysail/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { logger, withFrozenTime } from './frozen.js';

const report = defineJob('report', payload<string>());
const short = (time: string | undefined): string | undefined => time?.slice(5, 16);

/** Starts workers that write down each run as its tick, and its time if that is later. */
function service({ db, now }: JobsTest) {
  const runs: string[] = [];
  const behaviour = {
    act(): unknown {
      return undefined;
    },
  };
  const deploy = (cron?: string, schedule?: Partial<Schedule<string>>, more?: object) =>
    startWorker({
      db,
      job: report,
      idempotent: true,
      logger,
      run({ metadata }) {
        const [tick, at] = [short(metadata.tick), short(now().toISOString())];
        runs.push(tick === at ? `${tick}` : `${tick} at ${at}`);
        return behaviour.act();
      },
      schedules: cron ? [{ name: 'main', cron, data: 'all', ...schedule }] : [],
      ...more,
    } satisfies WorkerOptions<string, string>);
  const findings = async () =>
    (await createAdmin({ db }).status()).findings
      .filter(({ code }) => code.startsWith('SCHEDULE'))
      .map(({ level, code }) => `${level} ${code}`);
  return { runs, deploy, behaviour, findings };
}

const failWith = (error: Error) => () => Promise.reject(error);

withFrozenTime('a schedule', (startAt) => {
  test('whose data stops fitting its schema holds up no other', async () => {
    const world = await startAt('2030-01-01T00:30Z');
    const allowed = new Set(['kept', 'retired']);
    const job = defineJob(
      'picky',
      z.string().refine((data) => allowed.has(data)),
    );
    const runs: string[] = [];
    await startWorker({
      db: world.db,
      job,
      idempotent: true,
      logger,
      run: ({ data }) => runs.push(data),
      schedules: [...allowed].map((data) => ({ name: data, cron: '0 * * * *', data })),
    });
    allowed.delete('retired');
    await world.advance('2h');
    expect(runs).toEqual(['kept', 'kept']);
  });

  test.each([
    ['2030-03-30T00:00Z', ['03-30T01:30', '03-31T01:00', '04-01T00:30']],
    ['2030-10-26T00:00Z', ['10-26T00:30', '10-27T00:30', '10-28T01:30']],
  ])('runs once a day on three workers as the clocks change after %s', async (start, ticks) => {
    const world = await startAt(start);
    const { runs, deploy } = service(world);
    await Promise.all([1, 2, 3].map(() => deploy('30 2 * * *', { timeZone: 'Europe/Berlin' })));
    await world.advance('3d');
    expect(runs).toEqual(ticks);
  });

  test('does not run again for a restart in the hour that comes twice', async () => {
    const world = await startAt('2030-10-27T00:00Z');
    const { runs, deploy } = service(world);
    const first = await deploy('30 2 * * *', { timeZone: 'Europe/Berlin' });
    await world.advance('70m');
    await first.stop();
    await deploy('30 02 * * *', { timeZone: 'Europe/Berlin' });
    await world.advance('3h');
    expect(runs).toEqual(['10-27T00:30']);
  });

  test('gives its job the data, key, priority and metadata', async () => {
    const world = await startAt();
    await service(world).deploy('@hourly', { key: 'acme', priority: 3, metadata: { team: 'a' } });
    await world.advance('1h');
    const [schedule] = await listSchedules(world.db);
    expect(schedule).toMatchObject({ nextAt: new Date('2030-01-01T02:00Z'), attended: true });
    expect(await report.get(world.db, schedule?.lastJob ?? '')).toMatchObject({
      status: 'completed',
      data: 'all',
      key: 'acme',
      priority: 3,
      metadata: { team: 'a', schedule: 'main', tick: '2030-01-01T01:00:00.000Z' },
    });
  });

  test('runs once after downtime, and not at all after a restart between ticks', async () => {
    const world = await startAt();
    const { runs, deploy, findings } = service(world);
    await (await deploy('0 * * * *')).stop();
    await world.advance('30m');
    await (await deploy('0 * * * *')).stop();
    await world.advance('30d');
    expect([runs, await findings()]).toEqual([[], ['problem SCHEDULE_MISSED']]);

    await Promise.all([deploy('0 * * * *'), deploy('0 * * * *')]);
    await world.advance('1h');
    expect([runs, await findings()]).toEqual([['01-31T00:00 at 01-31T00:30', '01-31T01:00'], []]);
  });

  test('follows only the new text while old and new workers run side by side', async () => {
    const world = await startAt();
    const { runs, deploy } = service(world);
    await deploy('15,45 * * * * *');
    await deploy('*/20 * * * * *');
    await world.advance('1m');
    const { rows } = await world.db.query<{ id: string }>(
      'select id from trysail.jobs order by id',
    );
    expect(rows.map(({ id }) => id.slice(-10, -5))).toEqual(['00:20', '00:40', '01:00']);
    expect(runs).toHaveLength(3);
  });

  test('keeps to the newest text when both workers have been out of touch', async () => {
    const world = await startAt();
    const { runs, deploy } = service(world);
    await deploy('0 8 * * *');
    await world.advance('1m');
    await deploy('0 9 * * *');
    await world.advance('2d');
    expect(runs).toEqual(['01-01T09:00', '01-02T09:00']);
  });

  test('ends on the new text even if an old worker was the last to restart', async () => {
    const world = await startAt();
    const { runs, deploy } = service(world);
    await deploy('0 9 * * *');
    await world.advance('1m');
    const old = await deploy('0 8 * * *');
    await old.stop();
    await world.advance('2d');
    expect(runs).toEqual(['01-01T09:00', '01-02T09:00']);
  });

  test('with a changed text runs a tick that was owed, and none from before the change', async () => {
    const world = await startAt();
    const { runs, deploy } = service(world);
    const first = await deploy('0 8 * * *');
    await world.advance('450m');
    await first.stop();
    await world.advance('1h');
    const second = await deploy('0 20 * * *');
    await world.advance('1h');
    await second.stop();
    await deploy('0 6 * * *');
    await world.advance('1d');
    expect(runs).toEqual(['01-01T08:00 at 01-01T08:30', '01-02T06:00']);
  });

  test('waits for a job that is being retried, and then runs once', async () => {
    const world = await startAt();
    const { runs, deploy, behaviour, findings } = service(world);
    const backoff = { initial: '150m', max: '150m', jitter: false };
    await deploy('0 * * * *', {}, { backoff, retryFor: '1d' });
    behaviour.act = failWith(new Error('Down.'));
    await world.advance('190m');
    expect(await findings()).toEqual(['notice SCHEDULE_HELD']);
    behaviour.act = () => {};
    await world.advance('1h');
    expect(runs).toEqual([
      '01-01T01:00',
      '01-01T01:00 at 01-01T03:30',
      '01-01T03:00 at 01-01T03:30',
      '01-01T04:00',
    ]);
  });

  test('waits while verify may yet run its last job again, but not for an operator', async () => {
    const world = await startAt();
    const { runs, deploy, behaviour } = service(world);
    const verify = failWith(new Error('Cannot tell.'));
    const backoff = { initial: '80m', max: '80m', jitter: false };
    await deploy('0 * * * *', {}, { idempotent: false, verify, backoff, retryFor: '90m' });
    behaviour.act = failWith(new Error('Reset.'));
    await world.advance('150m');
    expect(runs).toEqual(['01-01T01:00', '01-01T02:00 at 01-01T02:20']);
  });

  test('runs once after a pause', async () => {
    const world = await startAt();
    const { runs, deploy } = service(world);
    await deploy('0 * * * *');
    await pauseJobs(world.db, { name: 'report' });
    await world.advance('330m');
    await resumeJobs(world.db, { name: 'report' });
    await world.advance('10m');
    expect(runs).toEqual(['01-01T01:00 at 01-01T05:30']);
  });

  test('goes on after failures, which an operator retries one at a time', async () => {
    const world = await startAt();
    const { runs, deploy, behaviour } = service(world);
    const worker = await deploy('0 * * * *');
    behaviour.act = failWith(new Refusal('No.'));
    await world.advance('3h');
    expect(runs).toHaveLength(3);
    await worker.stop();
    const retry = () => retryJobs(world.db, { name: 'report', all: true });
    expect(await retry()).toEqual({ matched: 3, changed: 1 });
    expect(await retry()).toEqual({ matched: 2, changed: 0 });
  });

  test('that is removed from the code stops, is noted, and is forgotten after a week', async () => {
    const world = await startAt();
    const { runs, deploy, findings } = service(world);
    await (await deploy('0 * * * *')).stop();
    await world.advance('2h');
    const without = await deploy();
    await world.advance(0);
    expect([runs, await findings()]).toEqual([[], ['notice SCHEDULE_MISSED']]);
    await without.stop();
    await world.advance('7d');
    await deploy();
    await expect.poll(() => listSchedules(world.db)).toEqual([]);
  });

  test('can be forgotten by an operator, but not while a worker has it', async () => {
    const world = await startAt();
    const worker = await service(world).deploy('@daily');
    const forget = () =>
      createAdmin({ db: world.db }).act(
        'jobs.unschedule',
        { name: 'report', schedule: 'main' },
        { reason: 'Retired' },
      );
    expect(await forget()).toMatchObject({ changed: 0, warning: expect.stringContaining('still') });
    await worker.stop();
    await world.advance('1m');
    expect(await forget()).toMatchObject({ changed: 1 });
    expect(await listSchedules(world.db)).toEqual([]);
  });
});
