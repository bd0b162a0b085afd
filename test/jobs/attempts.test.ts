import { setTimeout as pause } from 'node:timers/promises';
import { Refusal, RejectedError, singleRequest, timeout } from 'trysail';
import { startWorker, type WorkerEvents } from 'trysail/jobs';
import { expect, test } from 'vitest';
import { fail, gate, logbook } from '../sagas/support.js';
import { newJob, onBothEngines, range, untilStatus, work } from './setup.js';

const notRun = (retryAfter?: number): Error =>
  new RejectedError('Busy.', { code: 'BUSY', outcome: 'not-run', retryAfter });

onBothEngines('attempts at a job', (database) => {
  test('an idempotent job is retried with one key, and each failure is logged and reported', async () => {
    const [db, job] = [database(), newJob()];
    const { lines, logger } = logbook();
    const keys = new Set<string>();
    const attempts: WorkerEvents['attempted'][] = [];
    const worker = await work({
      db,
      job,
      logger,
      idempotent: true,
      run({ attempt }, { idempotencyKey }) {
        keys.add(idempotencyKey);
        if (attempt < 3) throw new TypeError('Not yet.');
        return 'sent';
      },
    });
    worker.on('attempted', (event) => attempts.push(event));
    await job.add(db, { id: 'a', data: 1, metadata: { request: 'r' } });
    expect(await job.result(db, 'a')).toBe('sent');
    await worker.idle();
    expect(keys.size).toBe(1);
    expect(attempts.map(({ outcome, willRetry }) => [outcome, willRetry])).toEqual([
      ['unknown', true],
      ['unknown', true],
      ['done', false],
    ]);
    expect(lines).toMatchObject(
      [1, 2].map((attempt) => ({
        attempt,
        metadata: { request: 'r' },
        err: { message: 'Not yet.' },
      })),
    );
    expect(worker.stats()).toMatchObject({
      attempted: 3,
      failedAttempts: 2,
      completed: 1,
      running: 0,
    });
  });

  test.each([
    ['a refusal', {}, new Refusal('No.'), 1, 'refused'],
    ['spent attempts', { attempts: 3 }, new Error('No.'), 3, 'unknown'],
    ['no time for retries', { retryFor: 0 }, new Error('No.'), 1, 'unknown'],
    [
      'what classify calls refused',
      { classify: () => 'refused' as const },
      new Error('No.'),
      1,
      'refused',
    ],
  ])('%s fails the job, which is kept', async (_, options, error, attempts, outcome) => {
    const [db, job] = [database(), newJob()];
    await work({ db, job, idempotent: true, run: fail(error), ...options });
    const { id } = await job.add(db, { data: 1 });
    await expect(job.result(db, id)).rejects.toMatchObject({
      code: 'JOB_FAILED',
      outcome,
      cause: { message: 'No.' },
    });
    expect(await job.get(db, id)).toMatchObject({
      status: 'failed',
      attempts,
      error: { stack: expect.stringContaining('attempts.test') },
    });
  });

  test('the wait that the other side asks for is kept to', async () => {
    const [db, job] = [database(), newJob()];
    const worker = await work({ db, job, idempotent: true, run: fail(notRun(600_000)) });
    const { id } = await job.add(db, { data: 1 });
    await worker.idle();
    const { status, runAt, startedAt } = (await job.get(db, id)) ?? {};
    expect(status).toBe('waiting');
    expect(Number(runAt) - Number(startedAt)).toBeGreaterThanOrEqual(599_999);
  });

  test('after an attempt that may have run, no call in a later one ends not-run', async () => {
    const [db, job] = [database(), newJob()];
    const run = async ({ attempt }: { attempt: number }) => {
      if (attempt === 1) throw new Error('The reply was lost.');
      const settled = await timeout('1m').settle(fail(notRun()), { classify: singleRequest });
      return { ...settled, error: undefined };
    };
    await work({ db, job, idempotent: true, run });
    expect(await job.result(db, (await job.add(db, { data: 1 })).id)).toMatchObject({
      outcome: 'unknown',
    });
  });

  test('a job that is not idempotent is retried only while it is known not to have run', async () => {
    const [db, job] = [database(), newJob()];
    let reason: unknown;
    const worker = await work({
      db,
      job,
      idempotent: false,
      classify: singleRequest,
      timeout: 50,
      run({ attempt }, { signal }) {
        if (attempt < 3) throw notRun();
        signal.onabort = () => (reason = signal.reason);
        return new Promise(() => {});
      },
    });
    const { id } = await job.add(db, { data: 1 });
    await expect(job.result(db, id)).rejects.toMatchObject({
      code: 'JOB_UNKNOWN',
      outcome: 'unknown',
    });
    await worker.idle();
    expect(await job.get(db, id)).toMatchObject({
      status: 'unknown',
      attempts: 3,
      error: { code: 'TIMEOUT' },
    });
    expect(reason).toMatchObject({ code: 'TIMEOUT' });
    expect(await job.cancel(db, id)).toBe(false);
    expect(worker.stats()).toMatchObject({ unknown: 1, failed: 0 });
  });

  test('verify is asked until it knows, and the job runs again only if it is absent', async () => {
    const [db, job] = [database(), newJob()];
    const log: string[] = [];
    const answers = [
      { state: 'unsure' },
      true,
      { state: 'absent' },
      { state: 'done', value: 'receipt' },
    ];
    await work({
      db,
      job,
      idempotent: false,
      pollInterval: 20,
      run({ attempt }) {
        log.push(`run ${attempt}`);
        throw new Error('The reply was lost.');
      },
      verify({ attempt }) {
        log.push(`verify ${attempt}`);
        return answers.shift() as never;
      },
    });
    expect(await job.result(db, (await job.add(db, { data: 1 })).id)).toBe('receipt');
    expect(log).toEqual(['run 1', 'verify 1', 'verify 1', 'verify 1', 'run 2', 'verify 2']);
  });

  test("a transaction's writes commit with the job or not at all, and a broken constraint is a refusal", async () => {
    const [db, job] = [database(), newJob()];
    await db.query('create table points (n integer unique deferrable initially deferred)');
    await work({
      db,
      job,
      async transaction({ data, attempt }, tx) {
        await tx.query('insert into points values ($1)', [data]);
        if (attempt === 1) throw new Error('Try again.');
        return attempt;
      },
    });
    expect(await job.result(db, (await job.add(db, { data: 1 })).id)).toBe(2);
    const { id } = await job.add(db, { data: 1 });
    await expect(job.result(db, id)).rejects.toMatchObject({
      outcome: 'refused',
      cause: { code: '23505' },
    });
    expect((await db.query('select n from points')).rows).toEqual([{ n: 1 }]);
  });

  test('a result that cannot be stored does not make a finished job run again', async () => {
    const [db, job] = [database(), newJob()];
    await work({ db, job, idempotent: false, run: () => new Response('ok') });
    const { id } = await job.add(db, { data: 1 });
    await expect(job.result(db, id)).rejects.toMatchObject({ code: 'JOB_RESULT_LOST' });
    expect(await job.get(db, id)).toMatchObject({ status: 'completed', attempts: 1 });
  });

  test('stop waits for a running job, takes no other, and ends idle', async () => {
    const [db, job] = [database(), newJob()];
    const held = gate();
    await job.addMany(db, [
      { id: 'a', data: 1 },
      { id: 'b', data: 2 },
    ]);
    const worker = await work({
      db,
      job,
      idempotent: false,
      run: held.pass,
      concurrency: 1,
      stopTimeout: '1m',
    });
    await held.reached;
    expect(await job.get(db, 'a')).toMatchObject({
      status: 'running',
      owner: expect.stringContaining(`:${process.pid}`),
    });
    const idle = worker.idle();
    const stopped = worker.stop();
    await expect(idle).rejects.toMatchObject({ code: 'WORKER_STOPPED' });
    held.open();
    await stopped;
    expect([await job.get(db, 'a'), await job.get(db, 'b')]).toMatchObject([
      { status: 'completed' },
      { status: 'waiting', attempts: 0 },
    ]);
  });

  test('a job that outlasts stop is aborted, and taken over without waiting for its lease', async () => {
    const [db, job] = [database(), newJob()];
    const held = gate();
    let signal: AbortSignal | undefined;
    const first = await work({
      db,
      job,
      idempotent: true,
      lease: '8h',
      retryFor: 0,
      run: (_, call) => ((signal = call.signal), held.pass()),
    });
    const { id } = await job.add(db, { data: 1 });
    await held.reached;
    await first.stop();
    expect(signal?.reason).toMatchObject({ code: 'WORKER_STOPPED' });
    await work({ db, job, idempotent: true, pollInterval: 20, run: ({ attempt }) => attempt });
    expect(await job.result(db, id)).toBe(2);
  });

  test.for([true, false])(
    'no more than concurrency run at once, with idempotent: %s',
    async (idempotent) => {
      const [db, job] = [database(), newJob()];
      await job.addMany(
        db,
        range(60).map((data) => ({ data })),
      );
      let [running, most] = [0, 0];
      async function run({ data }: { data: number }): Promise<void> {
        most = Math.max(most, ++running);
        await pause(data % 3);
        running--;
      }
      const worker = await work({ db, job, idempotent, run, concurrency: 4 });
      await worker.idle();
      expect({ most, ...worker.stats() }).toMatchObject({ most: 4, completed: 60, running: 0 });
    },
  );

  test('a Retry-After that ends after retryFor is obeyed', async () => {
    const [db, job] = [database(), newJob()];
    const worker = await work({ db, job, idempotent: true, run: fail(notRun(1_800_000)) });
    const { id } = await job.add(db, { data: 1 });
    await worker.idle();
    expect(await job.get(db, id)).toMatchObject({ status: 'waiting', attempts: 1 });
  });

  test('an unknown job whose last request did not run says why it is in doubt', async () => {
    const [db, job] = [database(), newJob()];
    await work({ db, job, idempotent: false, run: fail(notRun()) });
    const cause = {
      message: expect.stringContaining('classify: singleRequest'),
      cause: { code: 'BUSY' },
    };
    await expect(job.result(db, (await job.add(db, { data: 1 })).id)).rejects.toMatchObject({
      code: 'JOB_UNKNOWN',
      cause,
    });
  });

  /** Leaves job `a` waiting after an attempt that may have run. */
  async function leaveInDoubt() {
    const [db, job] = [database(), newJob()];
    const worker = await work({
      db,
      job,
      idempotent: true,
      run: fail(new Error('Lost.')),
      backoff: { initial: '5m', max: '5m' },
    });
    await job.add(db, { id: 'a', data: 1 });
    await worker.idle();
    await worker.stop();
    return { db, job };
  }

  test.for([
    ['unsure', { status: 'unknown', attempts: 1 }, 0],
    ['absent', { status: 'completed', attempts: 2 }, 1],
  ] as const)(
    'a waiting job in doubt goes to verify (%s) under a worker that is not idempotent',
    async ([state, ending, runs]) => {
      const { db, job } = await leaveInDoubt();
      await job.reschedule(db, 'a', {});
      const worker = await work({
        db,
        job,
        idempotent: false,
        run() {},
        verify: () => ({ state }),
      });
      await untilStatus(db, job, 'a', ending.status);
      await worker.idle();
      expect([await job.get(db, 'a'), worker.stats().attempted]).toMatchObject([ending, runs]);
    },
  );

  test('a job cancelled in doubt passes its key and the doubt to the next with its id', async () => {
    const { db, job } = await leaveInDoubt();
    const { idempotencyKey } = (await job.get(db, 'a')) ?? {};
    for (const data of [2, 3]) {
      await job.cancel(db, 'a');
      await job.addMany(
        db,
        ['a', `other ${data}`].map((id) => ({ id, data })),
      );
      expect(await job.get(db, 'a')).toMatchObject({ data, idempotencyKey, outcome: 'unknown' });
      expect(await job.get(db, `other ${data}`)).toMatchObject({ outcome: undefined });
    }
    await work({ db, job, idempotent: true, run: (_, call) => call.idempotencyKey });
    expect(await job.result(db, 'a')).toBe(idempotencyKey);
  });

  test('a transaction job finishes when its work does', async () => {
    const [db, job] = [database(), newJob()];
    await work({ db, job, transaction: () => pause(100) });
    const { id } = await job.add(db, { data: 1 });
    await job.result(db, id);
    const { startedAt, finishedAt } = (await job.get(db, id)) ?? {};
    expect(Number(finishedAt) - Number(startedAt)).toBeGreaterThanOrEqual(95);
  });

  test('finished jobs go after their retention, failed ones after theirs, and unknown ones stay', async () => {
    const [db, job] = [database(), newJob<string>()];
    const errors: Record<string, Error> = {
      failed: new Refusal('No.'),
      unknown: new Error('Lost.'),
    };
    const run = ({ id }: { id: string }) => (errors[id] ? Promise.reject(errors[id]) : undefined);
    await job.addMany(
      db,
      ['failed', 'unknown', 'completed'].map((id) => ({ id, data: id })),
    );
    const options = { db, job, idempotent: false, run, pollInterval: 20 };
    await (await work({ ...options, retention: 1 })).idle();
    await expect.poll(() => job.get(db, 'completed')).toBeUndefined();
    await untilStatus(db, job, 'failed', 'failed');
    await work({ ...options, failedRetention: 1 });
    await expect.poll(() => job.get(db, 'failed')).toBeUndefined();
    await untilStatus(db, job, 'unknown', 'unknown');
  });

  const run = (): void => {};
  test.each([
    [{}, /needs one handler/],
    [{ run, transaction: run }, /needs one handler/],
    [{ run }, /needs idempotent/],
    [{ transaction: run, idempotent: true }, /idempotent only with run/],
    [{ run, idempotent: true, verify: run }, /verify only with idempotent: false/],
    [{ run, idempotent: true, limit: { rate: { limit: 5 } } }, /limit: rate: per/],
    [{ run, idempotent: true, job: 'email' }, /a job made by defineJob/],
  ])('worker options %# are refused', async (options, message) => {
    await expect(
      startWorker({ db: database(), job: newJob(), ...options } as never),
    ).rejects.toThrow(message);
  });
});
