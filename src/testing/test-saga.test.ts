import { expect, onTestFinished, test } from 'vitest';
import { Refusal } from '../core/errors.js';
import { openDatabase } from '../database/index.js';
import { defineSaga, payload, type Step } from '../sagas/index.js';
import { type SagaTestRun, testSaga } from './test-saga.js';

/** A service that is right in every case, for tests to spoil in one. */
function bank() {
  const charges: string[] = [];
  const refunded = new Set<string>();
  const step: Step<void> = {
    run({ idempotencyKey: key }) {
      if (refunded.has(key)) throw new Refusal('Already refunded.');
      if (!charges.includes(key)) charges.push(key);
    },
    undo({ runKey }) {
      refunded.add(runKey);
      if (charges.includes(runKey)) charges.splice(charges.indexOf(runKey), 1);
    },
  };
  const options = {
    input: undefined,
    reset: () => (charges.length = 0),
    check: ({ status }: SagaTestRun) =>
      expect(charges).toHaveLength(status === 'completed' ? 1 : 0),
  };
  return { charges, refunded, step, options };
}

const chargeThenShip = (step: Step<void>) =>
  defineSaga({ name: 'order' }, async (saga) => {
    await saga.step('charge', step);
    await saga.sleep('cool off', '7d');
    await saga.step('ship', { run: () => {} });
  });

test('a sound saga passes every fault at every step and undo', async () => {
  const { step, options } = bank();
  const runs = await testSaga(chargeThenShip(step), options);
  expect(runs).toHaveLength(1 + 8 + 7 + 3 + 3);
  expect(runs.map(({ description, status }) => `${status}: ${description}`)).toEqual(
    expect.arrayContaining([
      'completed: nothing goes wrong',
      'completed: the worker dies just after step "charge"',
      'compensated: a refusal comes from step "ship"',
      'compensated: no reply ever comes from step "charge", and one reply is lost from the undo of "charge"',
    ]),
  );
});

test.each<[string, (service: ReturnType<typeof bank>) => Partial<Step<void>>, string]>([
  [
    'ignores its key',
    ({ charges }) => ({ run: (call) => void charges.push(call.runKey) }),
    'dies just after step "charge"',
  ],
  ['has no undo', () => ({ undo: undefined }), 'cancelled during step "charge"'],
  [
    'undoes only what it knows of',
    ({ step }) => ({ undo: (call, it) => it.outcome === 'done' && step.undo?.(call, it) }),
    'no reply ever comes',
  ],
  [
    'accepts an action after its undo',
    ({ step, refunded }) => ({ run: (call) => (refunded.clear(), step.run(call)) }),
    'the undo overtakes',
  ],
  [
    'has an undo that always fails',
    () => ({ undo: () => Promise.reject(new Error('Down.')) }),
    'It is stuck: Down.',
  ],
])('a step that %s is caught', async (_, spoil, story) => {
  const service = bank();
  const spoiled = chargeThenShip({ ...service.step, ...spoil(service) });
  await expect(testSaga(spoiled, service.options)).rejects.toMatchObject({
    code: 'SAGA_TEST_FAILED',
    message: expect.stringContaining(story),
  });
});

test('signals are supplied, and past a commit every run completes', async () => {
  const { step, options } = bank();
  const definition = defineSaga(
    { name: 'order', signals: { approved: payload() } },
    async (saga) => {
      await saga.waitFor('approved');
      await saga.commit();
      await saga.step('charge', step);
    },
  );
  await expect(testSaga(definition, options)).rejects.toThrow('waits for the signal "approved"');
  const runs = await testSaga(definition, { ...options, signals: [{ name: 'approved' }] });
  expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(['completed']));
});

test('transaction steps run in the given database', async () => {
  const db = await openDatabase({ memory: true });
  onTestFinished(() => db.close());
  await db.query('create table orders (id text)');
  const definition = defineSaga({ name: 'order' }, (saga) =>
    saga.transaction('save', {
      run: (tx) => tx.query('insert into orders values ($1)', [saga.id]),
      undo: (tx) => tx.query('delete from orders where id = $1', [saga.id]),
    }),
  );
  async function check({ id, status }: SagaTestRun) {
    const { rowCount } = await db.query('select from orders where id = $1', [id]);
    expect(rowCount).toBe(status === 'completed' ? 1 : 0);
  }
  await expect(testSaga(definition, { input: undefined, check })).rejects.toThrow(
    'needs the db option',
  );
  expect(await testSaga(definition, { input: undefined, check, db })).toHaveLength(9);
});

test.each([false, true])(
  'a map gets every fault in every branch (committed: %s)',
  async (commits) => {
    const db = await openDatabase({ memory: true });
    onTestFinished(() => db.close());
    await db.query('create table seats (id text)');
    const { charges, step, options } = bank();
    const definition = defineSaga({ name: 'order' }, async (saga) => {
      if (commits) await saga.commit();
      await saga.map('seats', [0, 1, 2], { concurrency: 2 }, async (branch) => {
        await branch.transaction('book', {
          run: (tx) => tx.query('insert into seats values ($1)', [saga.id]),
          undo: (tx) => tx.query('delete from seats where ctid = (select min(ctid) from seats)'),
        });
        await branch.step('charge', step);
      });
    });
    const runs = await testSaga(definition, {
      db,
      input: undefined,
      reset: () => db.query('delete from seats').then(options.reset),
      async check({ status }) {
        const expected = status === 'completed' ? 3 : 0;
        expect((await db.query('select from seats')).rowCount).toBe(expected);
        expect(charges).toHaveLength(expected);
      },
    });
    expect(runs.map(({ description }) => description)).toContain(
      'the worker dies just after step "seats.2.charge"',
    );
  },
);
