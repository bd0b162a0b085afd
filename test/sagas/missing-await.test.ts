import { Refusal } from 'trysail';
import { defineSaga, retrySaga, type Saga, startSagas } from 'trysail/sagas';
import { expect, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, recorder, startWorker } from './support.js';

const declined = { run: fail(new Refusal('Declined.')) };

describeWith('postgres', 'a missing await', () => {
  const postgres = usePostgres();

  test('on a step that fails makes the saga stuck, until mended code undoes it', async () => {
    const { log, step } = recorder();
    let isMended = false;
    const order = defineSaga({ name: 'order' }, async (saga) => {
      await saga.step('reserve', step('reserve'));
      const charging = saga.step('charge', declined);
      if (isMended) await charging;
    });
    const db = await postgres.open();
    const handle = await (await startWorker(db, [order])).start(order, { id: 'one' });
    await expect(handle.result()).rejects.toMatchObject({
      code: 'SAGA_STUCK',
      cause: { code: 'STEP_NOT_AWAITED' },
    });

    isMended = true;
    await retrySaga(db, 'one');
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    expect(log).toEqual(['reserve', 'undo reserve (done)']);
  });

  test.each<[string, (saga: Saga) => unknown]>([
    ['succeeds', (saga) => void saga.step('mail', { run: () => 1 })],
    ['has its error caught', (saga) => void saga.step('mail', declined).catch(() => {})],
    ['loses a race', (saga) => Promise.any([saga.step('mail', declined), saga.sleep('nap', 0)])],
  ])('is harmless on a step that %s', async (_, body) => {
    const order = defineSaga({ name: 'order' }, async (saga) => {
      await body(saga);
      return 'done';
    });
    const sagas = await startWorker(await postgres.open(), [order]);
    expect(await (await sagas.start(order, { id: 'one' })).result()).toBe('done');
  });

  test('on openDatabase is named as such', async () => {
    const db = postgres.open();
    await expect(startSagas({ db: db as never, sagas: [] })).rejects.toThrow('await it first');
    await db;
  });
});
