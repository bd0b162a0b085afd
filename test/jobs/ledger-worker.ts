// Usage: ledger-worker.ts URL MODE [OPTIONS]. Writes each job's effect in `ledger`, and obeys the job's data.
import { setTimeout as pause } from 'node:timers/promises';
import { openDatabase, type Queryable } from 'trysail/database';
import { defineJob, type Job, type JobCall, payload, startWorker } from 'trysail/jobs';

/** What a job has its worker do. */
export interface Orders {
  /** Sends the process this signal on the first attempt, just before the effect or after it. */
  signal?: 'SIGKILL' | 'SIGSTOP';
  before?: boolean;
  /** Does so on every attempt. */
  always?: boolean;
  /** Milliseconds to go on for after the effect. */
  takes?: number;
  /** Returns text of this length, where it would return the process's id. */
  returns?: number;
}

const [url = '', mode = '', options = '{}'] = process.argv.slice(2);
const ignore = (): void => {};
const logger = { info: ignore, warn: ignore, error: ignore };
const db = await openDatabase(url, { logger });

async function perform(
  { id, key, data, attempt }: Job<Orders>,
  on: Queryable,
  call: JobCall,
): Promise<unknown> {
  const signal = attempt === 1 || data.always ? data.signal : undefined;
  if (signal && data.before) process.kill(process.pid, signal);
  const { rows } = await on.query(
    'insert into ledger (id, key, sent_key, pid) values ($1, $2, $3, $4) returning entry',
    [id, key, call.idempotencyKey, process.pid],
  );
  if (signal && !data.before) process.kill(process.pid, signal);
  await pause(data.takes ?? 0);
  await on.query('update ledger set ended = clock_timestamp() where entry = $1', [rows[0]?.entry]);
  return data.returns ? 'r'.repeat(data.returns) : process.pid;
}

const run = (job: Job<Orders>, call: JobCall) => perform(job, db, call);
const handlers = {
  transaction: { transaction: perform },
  idempotent: { run, idempotent: true },
  once: { run, idempotent: false },
  verified: {
    run,
    idempotent: false,
    async verify({ id }: Job) {
      const [found] = (await db.query('select pid from ledger where id = $1', [id])).rows;
      return found ? { state: 'done', value: found.pid } : { state: 'absent' };
    },
  },
};

const worker = await startWorker({
  db,
  job: defineJob('ledger', payload<Orders>()),
  lease: '2s',
  backoff: { initial: 1 },
  logger,
  ...handlers[mode as keyof typeof handlers],
  ...JSON.parse(options),
});
for (const name of ['completed', 'dropped'] as const) worker.on(name, () => process.send?.(name));
process.send?.('ready');
