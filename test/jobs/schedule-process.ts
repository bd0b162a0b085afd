// A worker with a schedule that ticks each second, in a process whose clock is SKEW milliseconds off.
import { setTimeout as pause } from 'node:timers/promises';
import { openDatabase } from 'trysail/database';
import { defineJob, payload, startWorker } from 'trysail/jobs';

const { DATABASE_URL, SKEW } = process.env;
const realNow = Date.now;
globalThis.Date = new Proxy(Date, {
  get: (real, name) => (name === 'now' ? () => realNow() + Number(SKEW) : Reflect.get(real, name)),
  construct: (real, given) => Reflect.construct(real, given.length > 0 ? given : [Date.now()]),
});

await startWorker({
  db: await openDatabase(DATABASE_URL),
  job: defineJob('beat', payload<number>()),
  lease: '2s',
  async transaction({ data, metadata }, tx) {
    const sql = 'insert into beat values ($1, $2, clock_timestamp()) returning id';
    const { rows } = await tx.query(sql, [metadata.schedule, metadata.tick]);
    await pause(data);
    await tx.query('update beat set ended = clock_timestamp() where id = $1', [rows[0]?.id]);
  },
  schedules: [
    { name: 'quick', cron: '* * * * * *', data: 0 },
    { name: 'slow', cron: '* * * * * *', data: 1500 },
  ],
});
process.send?.('ready');
