import { setImmediate as yieldTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { gate } from '../sagas/support.js';
import { newJob, onBothEngines, range, untilNext, untilStatus, work } from './setup.js';

onBothEngines('turns and limits', (database) => {
  test("a key's backlog does not delay another's jobs, whether they come before the worker or after", async () => {
    const [db, job] = [database(), newJob()];
    await job.addMany(
      db,
      range(6000).map((data) => ({ data, key: 'big' })),
    );
    await job.addMany(
      db,
      range(3).map((data) => ({ data, key: 'early' })),
    );
    const keys: (string | undefined)[] = [];
    const done = gate();
    await work({
      db,
      job,
      idempotent: true,
      concurrency: 1,
      async run({ key }) {
        if (keys.push(key) === 10) await job.add(db, { data: 0, key: 'late' });
        if (keys.length === 14) await done.pass();
      },
    });
    await done.reached;
    expect(keys.slice(0, 6).filter((key) => key === 'early')).toHaveLength(3);
    expect(keys.slice(10, 12)).toContain('late');
  });

  test('higher priorities start first, across keys, and equals in the order added', async () => {
    const [db, job] = [database(), newJob()];
    const priorities = [0, -1000, 5, 0, 1000, 5];
    await job.addMany(
      db,
      priorities.map((priority, data) => ({ data, priority, key: `key ${priority}` })),
    );
    const ran: number[] = [];
    await (
      await work({
        db,
        job,
        idempotent: true,
        concurrency: 1,
        run: ({ data }) => void ran.push(data),
      })
    ).idle();
    expect(ran).toEqual([4, 2, 5, 0, 3, 1]);
  });

  test('with one running for each key, its jobs start in order on any worker, and a retry holds up none', async () => {
    const [db, job] = [database(), newJob()];
    const started: Record<string, number[]> = { a: [], b: [], c: [] };
    const running = new Set<string>();
    let overlaps = 0;
    async function run({
      key = '',
      data,
    }: {
      key: string | undefined;
      data: number;
    }): Promise<void> {
      if (running.has(key)) overlaps++;
      running.add(key);
      started[key]?.push(data);
      await yieldTurn();
      running.delete(key);
      if (data === 3) throw new Error('Later.');
    }
    const options = {
      db,
      job,
      idempotent: true,
      run,
      limitPerKey: { running: 1 },
      backoff: { initial: '5m', max: '5m' } as const,
    };
    const [worker] = await Promise.all([work(options), work(options)]);
    await Promise.all(
      range(20).flatMap((data) =>
        ['a', 'b', 'c'].map((key) => job.add(db, { key, data, id: `${key}${99 - data}` })),
      ),
    );
    await worker.idle();
    expect({ overlaps, started }).toEqual({
      overlaps: 0,
      started: { a: range(20), b: range(20), c: range(20) },
    });
  });

  test('a key at its limit holds up no other, nor a lower priority, nor jobs with no key', async () => {
    const [db, job] = [database(), newJob()];
    const held = gate();
    await job.addMany(db, [
      ...range(9).map((data) => ({ data, key: 'slow', priority: 1 })),
      ...range(3).map((data) => ({ data })),
    ]);
    const worker = await work({
      db,
      job,
      idempotent: true,
      limitPerKey: { running: 2 },
      run: ({ key }) => key === 'quick' || held.pass(),
    });
    await untilStatus(db, job, (await job.add(db, { data: 0, key: 'quick' })).id, 'completed');
    await expect.poll(() => worker.stats().running).toBe(5);
    held.open();
    await worker.idle();
    expect(worker.stats().completed).toBe(13);
  });

  test('a rate counts for all, and for each key', async () => {
    const [db, job] = [database(), newJob()];
    const keys: (string | undefined)[] = [];
    const worker = await work({
      db,
      job,
      idempotent: true,
      run: ({ key }) => void keys.push(key),
      limit: { rate: { limit: 5, per: '1h' } },
      limitPerKey: { rate: { limit: 2, per: '2h' } },
    });
    for (const key of ['a', 'a', 'b', 'c', 'd']) {
      await job.addMany(
        db,
        range(3).map((data) => ({ data, key })),
      );
      expect(await untilNext(worker)).toBeGreaterThan(3_000_000);
    }
    expect(keys).toEqual(['a', 'a', 'b', 'b', 'c']);
  });

  test('no span of time has more starts than the rate allows, and all jobs get through', async () => {
    const [db, job] = [database(), newJob()];
    const added = await job.addMany(
      db,
      range(14).map((data) => ({ data })),
    );
    const worker = await work({
      db,
      job,
      idempotent: true,
      concurrency: 2,
      run() {},
      limit: { rate: { limit: 3, per: 60 } },
    });
    await worker.idle();
    const times = await Promise.all(
      added.map(async ({ id }) => Number((await job.get(db, id))?.startedAt)),
    );
    expect(
      Math.min(...times.slice(3).map((time, index) => time - (times[index] as number))),
    ).toBeGreaterThanOrEqual(59);
  });

  test('a paused name or key starts nothing, and is not waited for', async () => {
    const [db, job] = [database(), newJob()];
    await job.addMany(db, [
      { data: 1, key: 'a' },
      { data: 2, key: 'b' },
    ]);
    await db.query(`insert into trysail.job_pauses (name, key) values ($1, ''), ($1, 'a')`, [
      job.name,
    ]);
    const ran: number[] = [];
    const worker = await work({
      db,
      job,
      idempotent: true,
      pollInterval: 20,
      run: ({ data }) => void ran.push(data),
    });
    for (const [key, expected] of [
      ['none', []],
      ['', [2]],
      ['a', [2, 1]],
    ] as const) {
      await db.query('delete from trysail.job_pauses where name = $1 and key = $2', [
        job.name,
        key,
      ]);
      await worker.idle();
      await untilNext(worker);
      expect(ran).toEqual(expected);
    }
  });
});
