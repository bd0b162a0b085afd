import { Refusal } from 'trysail';
import { migrationSql } from 'trysail/database';
import {
  closeSaga,
  countSagas,
  defineSaga,
  getSaga,
  listSagas,
  type Saga,
  sagasSchema,
} from 'trysail/sagas';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { systemClock } from '../../src/core/clock.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, logbook, startWorker, untilStatus } from './support.js';

function priceOf(): never {
  throw new TypeError('The price is not a number.', { cause: new RangeError('Not found.') });
}

describeWith('postgres', 'what a saga tells and keeps', () => {
  const postgres = usePostgres();

  test('a step that throws until it is undone is logged, and its history has the stack and cause', async () => {
    const { lines, logger } = logbook();
    const definition = defineSaga({ name: 'order' }, (saga) =>
      saga.step('price', { run: priceOf, attempts: 30, backoff: { initial: 0 } }),
    );
    const clock = manualClock();
    const sagas = await startWorker(await postgres.open(), [definition], { logger, clock });
    const error = await (await sagas.start(definition, { id: 'one' })).result().catch((it) => it);
    const told = {
      name: 'TypeError',
      stack: expect.stringContaining('at priceOf'),
      cause: { name: 'RangeError', message: 'Not found.' },
    };
    expect(await sagas.get('one')).toMatchObject({ cause: told, steps: [{ error: told }] });
    expect(error.cause).toMatchObject(told);
    expect(lines[0]).toMatchObject({ saga: 'order', id: 'one', step: 'price', err: told });
    expect(lines.pop()).toMatchObject({ err: { code: 'STEP_IN_DOUBT' } });
    expect(lines.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 30]);
  });

  test('a step that may have run and has no undo is logged and counted, until its saga is closed', async () => {
    const { lines, logger } = logbook();
    const definition = defineSaga({ name: 'loan', steps: { attempts: 1 } }, (saga) =>
      saga.step('pay out', {
        run: fail(saga.id === 'refused' ? new Refusal('No.') : new Error('No answer.')),
        undo: saga.id === 'undone' ? () => {} : undefined,
      }),
    );
    const db = await postgres.open();
    const sagas = await startWorker(db, [definition], { logger });
    for (const id of ['doubtful', 'refused', 'undone']) {
      const ended = (await sagas.start(definition, { id })).result();
      const outcome = id === 'doubtful' ? 'unknown' : 'refused';
      await expect(ended).rejects.toMatchObject({ code: 'SAGA_COMPENSATED', outcome });
    }
    expect(lines.filter(({ problem }) => problem)).toMatchObject([
      { id: 'doubtful', err: { code: 'STEP_IN_DOUBT', cause: { message: 'No answer.' } } },
    ]);
    expect(await countSagas(db)).toMatchObject({
      leftInDoubt: 1,
      latestInDoubt: { saga: 'loan', id: 'doubtful', step: 'pay out' },
    });
    const close = (id: string) => closeSaga(db, id, { status: 'compensated', note: 'Not paid.' });
    await expect(close('undone')).rejects.toMatchObject({ code: 'SAGA_NOT_STUCK' });
    await close('doubtful');
    expect(await countSagas(db)).toMatchObject({ leftInDoubt: 0, latestInDoubt: undefined });
  });

  test('a refusal is an answer, and is not logged', async () => {
    const { lines, logger } = logbook();
    const definition = defineSaga({ name: 'order' }, (saga) =>
      saga.step('charge', { run: fail(new Refusal('Declined.')) }),
    );
    const sagas = await startWorker(await postgres.open(), [definition], { logger });
    await expect((await sagas.start(definition, { id: 'one' })).result()).rejects.toThrow();
    expect(lines).toEqual([]);
  });

  test('countSagas tells of steps and undos that have been failing for over a minute', async () => {
    let ago = 0;
    let isDown = true;
    const call = () => (isDown ? priceOf() : 1);
    const steps = { retryFor: '1d', undoRetryFor: '1d', backoff: { max: 50 } } as const;
    const definition = defineSaga({ name: 'order', steps }, async (saga: Saga) => {
      if (saga.id === 'sleeper') return saga.sleep('rest', '1d');
      await saga.step('charge', saga.id === 'undo' ? { run: () => 1, undo: call } : { run: call });
      throw new Refusal('Out of stock.');
    });
    const db = await postgres.open();
    const clock = { ...systemClock, wallTime: () => Date.now() - ago };
    const sagas = await startWorker(db, [definition], { clock });
    const minutesAgo = { undo: 60, run: 50, sleeper: 40, recent: -10 };
    for (const [id, minutes] of Object.entries(minutesAgo)) {
      ago = minutes * 60_000;
      await sagas.start(definition, { id });
      await expect.poll(async () => (await sagas.get(id))?.wakeAt).toBeDefined();
    }
    expect(await countSagas(db)).toMatchObject({
      failing: 2,
      longestFailing: {
        saga: 'order',
        id: 'undo',
        step: 'charge',
        phase: 'undo',
        since: expect.any(Date),
        error: { name: 'TypeError' },
      },
    });
    isDown = false;
    for (const id of ['undo', 'run']) await untilStatus(sagas, id, 'compensated');
    expect(await countSagas(db)).toMatchObject({ failing: 0, longestFailing: undefined });
  });

  test.each([0, 1])('looking at tables of version %i leaves them as they are', async (version) => {
    const db = await postgres.open();
    const migrations = sagasSchema.migrations.slice(0, version);
    await db.query(migrationSql({ ...sagasSchema, migrations }) || 'select');
    const relations = async () => (await db.query('select count(*) from pg_class')).rows;
    const before = await relations();
    expect(await getSaga(db, 'one')).toBeUndefined();
    expect((await listSagas(db)).items).toEqual([]);
    expect(await countSagas(db)).toMatchObject({ groups: [], failing: 0 });
    expect(await relations()).toEqual(before);
  });

  test('what a schema strips from an input or a signal is not stored', async () => {
    const Payment = z.object({ amount: z.string().transform(Number) });
    const definition = defineSaga(
      { name: 'order', input: Payment, signals: { paid: Payment } },
      async (saga, { amount }) => amount + (await saga.waitFor('paid')).amount,
    );
    const db = await postgres.open();
    await db.query('create publication everything for all tables');
    const sagas = await startWorker(db, [definition]);
    const payment = { amount: '20', cardNumber: '4242-4242' };
    const handle = await sagas.start(definition, { id: 'one', input: payment });
    await handle.signal('paid', payment);
    expect(await handle.result()).toBe(40);
    expect(JSON.stringify(await sagas.get('one'))).not.toContain('4242-4242');
  });
});
