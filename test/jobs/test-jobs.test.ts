import { defineJob, payload, startWorker } from 'trysail/jobs';
import { testJobs } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { logger } from './frozen.js';

test('testJobs runs delays, retries, rates and the jobs that jobs add, each at its instant', async () => {
  const start = new Date('2030-01-01T00:00Z');
  const { db, advance, now, close } = await testJobs({ start });
  onTestFinished(close);
  const remind = defineJob('remind', payload<string>());
  const send = defineJob('send', payload<string>());
  const log: string[] = [];
  const note = (what: string) => log.push(`${(+now() - +start) / 3_600_000}h ${what}`);
  await db.query('create table reminded (at timestamptz default now())');

  await startWorker({
    db,
    job: send,
    idempotent: true,
    limit: { rate: { limit: 1, per: '1h' } },
    run: ({ data }) => void note(`send ${data}`),
  });
  await startWorker({
    db,
    job: remind,
    logger,
    retryFor: '1d',
    backoff: { initial: '1h', max: '1d', jitter: false },
    async transaction({ attempt }, tx) {
      note(`remind ${attempt}`);
      if (attempt < 3) throw new Error('Not yet.');
      await tx.query('insert into reminded default values');
      await send.addMany(tx, [{ data: 'a' }, { data: 'b' }]);
    },
  });
  await remind.add(db, { data: 'x', delay: '3d' });

  await advance(3 * 86_400_000 - 1);
  expect(log).toEqual([]);
  await advance(new Date('2031-01-01T00:00Z'));
  expect(log).toEqual(['72h remind 1', '73h remind 2', '75h remind 3', '75h send a', '76h send b']);
  expect((await db.query('select at from reminded')).rows).toEqual([
    { at: new Date('2030-01-04T03:00Z') },
  ]);

  await expect(advance(start)).rejects.toThrow('cannot go back');
  const first = advance('1h');
  await expect(advance('1h')).rejects.toThrow('await it first');
  await first;
});
