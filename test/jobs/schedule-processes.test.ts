import { defineJob, type Schedule, startWorker } from 'trysail/jobs';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';

const DAY = 86_400_000;

describeWith('postgres', 'schedules in real time', () => {
  const postgres = usePostgres();

  test('tick once and never overlap, in processes that have wrong clocks, die and freeze', async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    await db.query(
      'create table beat (schedule text, tick timestamptz, began timestamptz, ended timestamptz, id serial)',
    );
    const [killed, frozen] = await Promise.all(
      [0, -DAY, DAY].map(async (skew) => {
        const env = { DATABASE_URL: url, SKEW: String(skew) };
        const child = startChild(new URL('schedule-process.ts', import.meta.url), { env });
        onTestFinished(() => child.stop());
        await child.message();
        return child;
      }),
    );
    const count = async (from: string) => (await db.query(`select from ${from}`)).rowCount;
    async function twoMoreSlowRuns(): Promise<void> {
      const slow = () => count("beat where schedule = 'slow'");
      await expect.poll(slow, { timeout: 60_000 }).toBeGreaterThanOrEqual((await slow()) + 2);
    }
    await twoMoreSlowRuns();
    frozen?.freeze();
    await killed?.kill();
    await twoMoreSlowRuns();

    const pairs = 'beat a join beat b on a.schedule = b.schedule and a.id < b.id';
    expect(await count(`${pairs} where a.tick = b.tick or b.began < a.ended`)).toBe(0);
    expect(await count("beat where tick > began or tick < now() - interval '1 hour'")).toBe(0);
    expect(await count("beat where schedule = 'quick'")).toBeGreaterThan(1);
  }, 180_000);

  const good = { name: 'good', cron: '@daily', data: { days: 7 } };
  test.each<[object, RegExp]>([
    [{ cron: '0 25 * * *' }, /schedules\[1\]: cron "0 25 \* \* \*" is malformed.*hour: 25/],
    [{ cron: '0 0 31 2 *' }, /never fires/],
    [{ timeZone: 'Europe/Lisboa' }, /timeZone .*"Europe\/Lisboa"/],
    [{ timezone: 'UTC' }, /no option "timezone"/],
    [{ name: 'good' }, /two named "good"/],
    [{ data: { days: 'seven' } }, /schedule "bad".*days/],
    [{ data: { days: 7, note: 'x'.repeat(2e6) } }, /schedule "bad".*larger than/],
    [{ priority: 0.5 }, /schedules\[1\]: priority/],
    [{ metadata: 'weekly' }, /metadata/],
  ])('refuse bad schedule %#, and write nothing', async (change, cause) => {
    const db = await postgres.open();
    const job = defineJob('digest', z.object({ days: z.number(), note: z.string().optional() }));
    const schedules: Schedule<{ days: number }>[] = [good, { ...good, name: 'bad', ...change }];
    await expect(startWorker({ db, job, transaction() {}, schedules })).rejects.toThrow(cause);
    expect((await db.query("select from pg_tables where schemaname = 'trysail'")).rowCount).toBe(0);
  });
});
