import { Refusal } from 'trysail';
import { defineStream, outboxStatus, payload } from 'trysail/events';
import { barrier, defineSaga, retrySaga, type Saga, startSagas } from 'trysail/sagas';
import { manualClock } from 'trysail/testing';
import { expect, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, recorder, startWorker } from './support.js';

const declined = { run: fail(new Refusal('Declined.')) };
const parcels = defineStream('parcels', { booked: payload<unknown>() });
const booked = { key: 'one', type: 'booked', data: 1 } as const;
const ship = defineSaga({ name: 'ship', signals: { go: payload<string>() } }, (saga) =>
  saga.waitFor('go'),
);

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

  test('on publish, start, signal or barrier does not let the commit go without it', async () => {
    const db = await postgres.open();
    const sagas = await startWorker(db, [ship]);
    await db.transaction((tx) => void parcels.publish(tx, booked));
    await db.transaction((tx) =>
      tx.savepoint((inner) => void parcels.publishMany(inner, [booked])),
    );
    expect(await outboxStatus(db)).toMatchObject([{ unsent: 2 }]);

    await db.transaction((tx) => void sagas.start(ship, { id: 'one', tx }));
    await db.transaction((tx) => void sagas.signal('one', 'go', 'north', { tx }));
    expect(await sagas.handle(ship, 'one').result()).toBe('north');

    await db.transaction((tx) => void barrier(tx, { run: 'key' }, () => 'first'));
    expect(await db.transaction((tx) => barrier(tx, { run: 'key' }, () => 'second'))).toBe('first');
  });

  test('on a publish that is then refused rolls the transaction back', async () => {
    const db = await postgres.open();
    await db.query('create table parcel (id text)');
    const booking = db.transaction(async (tx) => {
      await tx.query("insert into parcel values ('one')");
      void parcels.publish(tx, { ...booked, data: 1n });
    });
    await expect(booking).rejects.toThrow('cannot be stored as JSON');
    expect((await db.query('select from parcel')).rowCount).toBe(0);
  });

  test('on the commit, before awaiting result(), ends in an error and not a hang', async () => {
    const db = await postgres.open();
    const clock = manualClock();
    const sagas = await startWorker(db, [ship], { clock });
    const booking = db.transaction(async (tx) => {
      const handle = await sagas.start(ship, { id: 'one', tx });
      await Promise.all([handle.result(), clock.advance('10s')]);
    });
    await expect(booking).rejects.toMatchObject({ code: 'RESULT_IN_TRANSACTION' });
    expect(await sagas.get('one')).toBeUndefined();
  });

  test('on openDatabase is named as such', async () => {
    const db = postgres.open();
    await expect(startSagas({ db: db as never, sagas: [] })).rejects.toThrow('await it first');
    await db;
  });
});
