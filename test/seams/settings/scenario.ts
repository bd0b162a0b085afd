import { Hono } from 'hono';
import { Refusal } from 'trysail';
import { createAdmin } from 'trysail/admin';
import type { Database, Transaction } from 'trysail/database';
import {
  defineStream,
  listGroups,
  outboxStatus,
  payload,
  postgresBroker,
  startConsumer,
  startRelay,
} from 'trysail/events';
import { idempotency, transactionOf } from 'trysail/hono';
import { defineJob, startWorker } from 'trysail/jobs';
import { barrier, defineSaga, getSaga, pruneBarriers, startSagas } from 'trysail/sagas';
import { expect } from 'vitest';
import { messageOf } from '../../../src/core/thrown.js';
import { pruneIdempotencyKeys } from '../../../src/idempotency/database/operator.js';

/** The application's one table. */
export const CREATE_EFFECTS =
  'create table public.effect (id serial primary key, what text not null, words text not null)';

/** Text that an encoding, a quoting rule or an array's syntax could spoil. */
const WORDS = `€ Ł 😀 \\n ' " {a,b} %`;
const BYTES = [0, 92, 92, 120, 39, 200, 255];
const KEYS = ['a', 'B', WORDS];
const PLANNED = 'The first attempt fails.';

const record = (tx: Transaction, what: string, words = WORDS) =>
  tx.query('insert into public.effect (what, words) values ($1, $2)', [what, words]);

async function effects(db: Database, prefix: string): Promise<string[]> {
  const { rows } = await db.query<{ what: string }>(
    'select what from public.effect where starts_with(what, $1) and words = $2 order by id',
    [prefix, WORDS],
  );
  return rows.map((row) => row.what.slice(prefix.length));
}

const isRecent = (date: unknown): boolean =>
  date instanceof Date && Math.abs(date.getTime() - Date.now()) < 600_000;

interface Stage {
  db: Database;
  logger: Record<'info' | 'warn' | 'error', (fields: { err?: unknown }, message: string) => void>;
}

async function keyedRequest({ db, logger }: Stage): Promise<void> {
  const app = new Hono();
  app.use(idempotency({ scope: () => WORDS, store: db, transaction: true, logger }));
  app.post('/', async (context) => {
    await record(transactionOf(context), 'request');
    return context.body(new Uint8Array(BYTES), 201, { 'x-receipt': 'a\\b "c"' });
  });
  for (const replayed of [null, 'true']) {
    const response = await app.request('/', {
      method: 'POST',
      headers: { 'idempotency-key': 'k' },
    });
    const body = Buffer.from(await response.arrayBuffer());
    expect(response.status, String(body)).toBe(201);
    expect([...body]).toEqual(BYTES);
    expect(response.headers.get('x-receipt')).toBe('a\\b "c"');
    expect(response.headers.get('idempotent-replayed')).toBe(replayed);
  }
  expect(await effects(db, 'request')).toEqual(['']);
  expect(await pruneIdempotencyKeys(db)).toBe(0);
}

const notes = defineStream('notes', { written: payload<{ n: number; words: string }>() });

async function events({ db, logger }: Stage, atEnd: (stop: () => unknown) => void): Promise<void> {
  const broker = postgresBroker(db, { logger });
  atEnd(() => broker.close());
  const relay = await startRelay({
    db,
    broker,
    retention: '50ms',
    announceHeadsAfter: ['50ms'],
    pollInterval: '50ms',
    logger,
  });
  atEnd(() => relay.stop());
  const failed = new Set<string>();
  const consumer = await startConsumer({
    db,
    broker,
    stream: notes,
    group: 'readers',
    backoff: { initial: '1ms' },
    logger,
    handlers: {
      async written({ key, data }, tx) {
        await record(tx, `event ${key} ${data.n}`, data.words);
        if (failed.size < failed.add(key).size) throw new Error(PLANNED);
      },
    },
  });
  atEnd(() => consumer.stop());
  const note = (key: string, n: number) =>
    ({ key, type: 'written', data: { n, words: WORDS } }) as const;
  for (const key of KEYS) {
    await db.transaction(async (tx) => {
      expect((await notes.publish(tx, note(key, 1))).sequence).toBe(1);
      await notes.publishMany(tx, [note(key, 2), note(key, 3)]);
    });
  }
  for (const key of KEYS) {
    await expect.poll(() => effects(db, `event ${key} `)).toEqual(['1', '2', '3']);
  }
  await consumer.idle();
  await expect.poll(() => relay.stats().pruned).toBeGreaterThan(0);
  expect(await outboxStatus(db)).toEqual([]);
  expect(await listGroups(db)).toMatchObject([{ group: 'readers', parked: 0, blockedKeys: 0 }]);
}

async function saga({ db, logger }: Stage, atEnd: (stop: () => unknown) => void): Promise<void> {
  const reserve = (key: string) =>
    db.transaction((tx) =>
      barrier(tx, { run: key }, () => record(tx, 'saga reserve').then(() => WORDS)),
    );
  const order = defineSaga(
    { name: 'order', signals: { verdict: payload<string>() } },
    async (saga, input: string) => {
      const reserved = await saga.step('reserve', {
        // The second is a duplicate, which the barrier answers.
        run: (call) => reserve(call.idempotencyKey).then(() => reserve(call.idempotencyKey)),
        undo: (call) =>
          db.transaction((tx) =>
            barrier<string>(tx, { undo: call.runKey }, (was) => record(tx, 'saga release', was)),
          ),
      });
      await saga.transaction('book', {
        run: (tx) => record(tx, 'saga book', input).then(() => true),
        undo: (tx) => record(tx, 'saga unbook', reserved),
      });
      await saga.sleep('pause', '20ms');
      throw new Refusal(await saga.waitFor('verdict', { timeout: '3d' }));
    },
  );
  const sagas = await startSagas({ db, sagas: [order], pollInterval: '50ms', logger });
  atEnd(() => sagas.stop());
  const started = await db.transaction((tx) => sagas.start(order, { id: WORDS, input: WORDS, tx }));
  const days = async () => {
    const { wakeAt } = (await getSaga(db, WORDS)) ?? {};
    return wakeAt && (wakeAt.getTime() - Date.now()) / 86_400_000;
  };
  await expect.poll(days).toBeCloseTo(3, 2);
  await started.signal('verdict', WORDS);
  await expect(started.result()).rejects.toMatchObject({ cause: { message: WORDS } });
  expect(await effects(db, 'saga ')).toEqual(['reserve', 'book', 'unbook', 'release']);
  const details = await getSaga(db, WORDS);
  expect(details).toMatchObject({ status: 'compensated', input: WORDS });
  expect([details?.createdAt, details?.finishedAt].map(isRecent)).toEqual([true, true]);
  expect(await pruneBarriers(db, { olderThan: '1h' })).toBe(0);
  await expect.poll(() => pruneBarriers(db, { olderThan: '1ms' })).toBe(1);
}

async function jobs({ db, logger }: Stage, atEnd: (stop: () => unknown) => void): Promise<void> {
  const job = defineJob(WORDS, payload<string>());
  const limit = { running: 2, rate: { limit: 2, per: 20 } };
  const worker = await startWorker({
    db,
    job,
    limit,
    limitPerKey: limit,
    backoff: { initial: '1ms' },
    pollInterval: '50ms',
    logger,
    async transaction({ key, data, attempt }, tx) {
      await record(tx, `job ${key}`, data);
      if (attempt === 1) throw new Error(PLANNED);
      return data;
    },
  });
  atEnd(() => worker.stop());
  await db.transaction((tx) =>
    job.addMany(
      tx,
      KEYS.map((key) => ({ id: key, key, data: WORDS })),
    ),
  );
  const { id } = await job.add(db, { data: WORDS, delay: '3d' });
  expect((Number((await job.get(db, id))?.runAt) - Date.now()) / 86_400_000).toBeCloseTo(3, 2);
  for (const key of KEYS) expect(await job.result(db, key)).toBe(WORDS);
  expect((await effects(db, 'job ')).sort()).toEqual(KEYS.toSorted());
  expect(isRecent((await job.get(db, WORDS))?.finishedAt)).toBe(true);
  expect(await job.cancel(db, id)).toBe(true);
}

/** Uses every part that keeps state in `db`, side by side, and asserts all that a user would see. */
export async function playScenario(db: Database): Promise<void> {
  const complaints: string[] = [];
  const complain = (fields: { err?: unknown }, message: string): void =>
    void complaints.push(`${message} ${messageOf(fields.err)}`);
  const stage = { db, logger: { info() {}, warn: complain, error: complain } };
  const stops: (() => unknown)[] = [];
  const atEnd = (stop: () => unknown): void => void stops.unshift(stop);
  try {
    const parts = [events, saga, jobs, keyedRequest].map((part) => part(stage, atEnd));
    await Promise.allSettled(parts);
    await Promise.all(parts);
    expect(await createAdmin({ db }).status()).toMatchObject({
      healthy: true,
      unknownKeys: 0,
      prepared: { count: 0, oldestAge: 0 },
    });
  } catch (error) {
    if (error instanceof Error) error.message += complaints.map((line) => `\n${line}`).join('');
    throw error;
  } finally {
    for (const stop of stops) await stop();
  }
  expect(complaints.filter((line) => !line.includes(PLANNED))).toEqual([]);
}
