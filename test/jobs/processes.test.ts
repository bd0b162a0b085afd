import { defineJob, payload } from 'trysail/jobs';
import { expect, onTestFinished, test } from 'vitest';
import { type Child, startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import type { Orders } from './ledger-worker.js';
import { range, untilStatus } from './setup.js';

const job = defineJob('ledger', payload<Orders>());

describeWith('postgres', 'jobs on workers in processes of their own', () => {
  const postgres = usePostgres();

  async function setUp(mode: string, options: object = {}) {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    await db.query(`create table ledger (
      entry serial, id text, key text, sent_key text, pid integer, began timestamptz default clock_timestamp(), ended timestamptz
    )`);
    async function start(): Promise<Child<string>> {
      const args = [url, mode, JSON.stringify(options)];
      const child = startChild<string>(new URL('ledger-worker.ts', import.meta.url), { args });
      onTestFinished(() => child.stop());
      await child.message((message) => message === 'ready');
      return child;
    }
    const one = async (sql: string) => (await db.query(sql)).rows[0];
    return { db, start, one };
  }

  const PROMISES = [
    { mode: 'transaction', status: 'completed', effects: 1 },
    { mode: 'idempotent', status: 'completed', effects: 2 },
    { mode: 'once', status: 'unknown', effects: 1 },
    { mode: 'verified', status: 'completed', effects: 1 },
  ];

  test.for(
    PROMISES.flatMap((row) =>
      (['SIGKILL', 'SIGSTOP'] as const).map((signal) => ({ ...row, signal })),
    ),
  )(
    'after its effect and $signal, a $mode job is $status with $effects of them',
    async ({ mode, signal, status, effects }) => {
      const { db, start, one } = await setUp(mode);
      await job.add(db, { id: 'a', data: { signal } });
      const first = await start();
      await expect
        .poll(() => one('select is_called from ledger_entry_seq'))
        .toEqual({ is_called: true });
      const second = await start();
      await untilStatus(db, job, 'a', status);
      if (signal === 'SIGSTOP') {
        first.thaw();
        expect(await first.message()).toBe('dropped');
      }
      const finisher = mode === 'once' ? undefined : (mode === 'verified' ? first : second).pid;
      expect(await job.get(db, 'a')).toMatchObject({ status, result: finisher });
      const ledger = await one(
        'select count(*)::int as effects, count(distinct sent_key)::int as keys from ledger',
      );
      expect(ledger).toEqual({ effects, keys: 1 });
    },
  );

  test('a job that verify finds absent after SIGKILL runs again', async () => {
    const { db, start, one } = await setUp('verified');
    const first = await start();
    await job.add(db, { id: 'a', data: { signal: 'SIGKILL', before: true } });
    await first.exited;
    const { pid } = await start();
    expect(await job.result(db, 'a')).toBe(pid);
    expect(await one('select count(*)::int from ledger')).toEqual({ count: 1 });
  });

  test('a job that kills its process spends its attempts', async () => {
    const { db, start } = await setUp('idempotent', { attempts: 2 });
    await job.add(db, { id: 'a', data: { signal: 'SIGKILL', always: true } });
    for (const _ of range(2)) await (await start()).exited;
    await start();
    await untilStatus(db, job, 'a', 'failed');
    expect(await job.get(db, 'a')).toMatchObject({
      attempts: 2,
      outcome: 'unknown',
      error: { code: 'INTERRUPTED' },
    });
  });

  test('the jobs that run beside one that kills its process do not fail with it', async () => {
    const { db, start, one } = await setUp('idempotent', { attempts: 3, pollInterval: 100 });
    const poison = { id: 'a', data: { signal: 'SIGKILL', always: true } as const };
    await job.addMany(db, [poison, ...range(6).map(() => ({ data: { takes: 200 } }))]);
    for (const _ of range(3)) await (await start()).exited;
    await start();
    const ended = `select count(*) filter (where status = 'completed')::int as completed,
                          string_agg(id, '') filter (where status = 'failed') as failed from trysail.jobs`;
    await expect.poll(() => one(ended)).toEqual({ completed: 6, failed: 'a' });
  });

  test("a frozen worker's transaction does not keep its locks from the worker that takes over", async () => {
    const { db, start, one } = await setUp('transaction', { timeout: '1h' });
    await db.query('create unique index on ledger (id)');
    await job.add(db, { id: 'a', data: { signal: 'SIGSTOP' } });
    await start();
    await expect
      .poll(() => one('select is_called from ledger_entry_seq'))
      .toEqual({ is_called: true });
    const { pid } = await start();
    expect(await job.result(db, 'a')).toBe(pid);
  });

  test('a job that takes longer than its lease stays with its worker', async () => {
    const { db, start } = await setUp('once', { lease: '4s' });
    await Promise.all([start(), start()]);
    await job.add(db, { id: 'a', data: { takes: 5000 } });
    expect(await job.result(db, 'a')).toEqual(expect.any(Number));
  });

  test.for(['transaction', 'once'])(
    'no %s job has two effects, or is lost, while busy workers are killed and frozen',
    async (mode) => {
      const { db, start, one } = await setUp(mode, { concurrency: 8 });
      const [killed, frozen] = await Promise.all([start(), start()]);
      await job.addMany(
        db,
        range(400).map((index) => ({ data: { takes: 30 }, key: `key ${index % 7}` })),
      );
      await Promise.all([
        killed.message().then(() => killed.kill()),
        frozen.message().then(() => frozen.freeze()),
      ]);
      await start();
      const open = `select count(*)::int from trysail.jobs where status in ('waiting', 'running')`;
      await expect.poll(() => one(open)).toEqual({ count: 0 });
      frozen.thaw();
      await job.result(db, (await job.add(db, { data: { takes: 200 } })).id);
      const { rows } = await db.query(`
      select distinct status || ' ' || (select count(*) from ledger where id = jobs.id) as ending from trysail.jobs`);
      const allowed = mode === 'once' ? ['completed 1', 'unknown 0', 'unknown 1'] : ['completed 1'];
      expect(allowed).toEqual(expect.arrayContaining(rows.map(({ ending }) => ending)));
    },
  );

  test('limits hold across three processes', async () => {
    const limit = { running: 5, rate: { limit: 40, per: 300 } };
    const limitPerKey = { running: 2, rate: { limit: 12, per: 300 } };
    const { db, start, one } = await setUp('idempotent', {
      lease: '1m',
      pollInterval: 20,
      concurrency: 2,
      limit,
      limitPerKey,
    });
    await Promise.all([start(), start(), start()]);
    await job.addMany(
      db,
      range(200).map((index) => ({
        data: { takes: 20 },
        key: `key ${index < 80 ? 0 : index % 5}`,
      })),
    );
    await expect
      .poll(() => one(`select count(*)::int from trysail.jobs where status = 'completed'`))
      .toEqual({ count: 200 });
    const most = (table: string, beside: string) => `
      select max(every)::int as every, max(own)::int as own from ${table} a, lateral (
        select count(*) as every, count(*) filter (where b.key = a.key) as own from ${table} b where ${beside}
      ) counted`;
    const running = await one(most('ledger', 'b.began <= a.began and a.began < b.ended'));
    const started = await one(
      most(
        'trysail.jobs',
        `b.started_at <= a.started_at and a.started_at < b.started_at + '300ms'`,
      ),
    );
    expect(running?.every).toBeLessThanOrEqual(5);
    expect(running?.own).toBe(2);
    expect(started?.every).toBeLessThanOrEqual(40);
    expect(started?.own).toBeLessThanOrEqual(12);
    expect(await one('select count(distinct pid)::int from ledger')).toEqual({ count: 3 });
  });

  test.for([
    ['text', 150, { takes: 100, padding: 'x'.repeat(900_000) }],
    ['dense data', 24, { takes: 400, pairs: range(100_000).map((index) => [index % 9, 1]) }],
    ['results', 200, { takes: 50, returns: 900_000 }],
  ] as const)(
    'jobs with large %s pass through a heap that could not hold them at once',
    async ([, count, data]) => {
      const url = await postgres.createDatabase();
      const db = await postgres.open({ url });
      await db.query(
        'create table ledger (entry serial, id text, key text, sent_key text, pid integer, ended timestamptz)',
      );
      await job.addMany(
        db,
        range(count).map(() => ({ data })),
      );
      const child = startChild(new URL('ledger-worker.ts', import.meta.url), {
        args: [url, 'once', JSON.stringify({ concurrency: 250, lease: '1m' })],
        execArgv: ['--max-old-space-size=96'],
      });
      onTestFinished(() => child.stop());
      for (const _ of range(count)) await child.message((message) => message === 'completed');
      expect((await db.query('select count(*)::int from ledger')).rows).toEqual([{ count }]);
    },
  );
});
