import { outcomeOf, Refusal } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import { barrier, defineSaga, type Saga, type Sagas, startSagas } from 'trysail/sagas';
import { testSaga } from 'trysail/testing';
import { afterAll, beforeAll, expect } from 'vitest';
import { isInstance } from '../../../src/core/thrown.js';
import { fail, quiet } from '../../sagas/support.js';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { type Catch, describeCatches } from './suite.js';

const bodies = new Map<string, (saga: Saga) => unknown>();
const steps = { attempts: 2, undoRetryFor: 0, backoff: { initial: 0 } };
const definition = defineSaga({ name: 'test', steps }, (saga) => bodies.get(saga.id)?.(saga));
let db: Database;
let sagas: Sagas;

/** Runs a saga to its end. Whatever was thrown, its worker keeps it, and its record stays small. */
async function run(body: (saga: Saga) => unknown) {
  const id = `saga-${bodies.size}`;
  bodies.set(id, body);
  const { dropped } = sagas.stats();
  await (await sagas.start(definition, { id })).result().catch(() => {});
  expect(sagas.stats().dropped).toBe(dropped);
  const saga = (await sagas.get(id))!;
  expect(JSON.stringify(saga).length).toBeLessThan(50_000);
  return saga;
}

const isRefused = (make: () => unknown, odd: boolean) => !odd && outcomeOf(make()) === 'refused';
const stored = { name: expect.any(String), message: expect.any(String) };

const work = (method: 'step' | 'transaction', failed: string): Catch[] => [
  {
    name: `a ${method}`,
    async play(make, odd) {
      const saga = await run((it) => it[method]('a', { run: () => fail(make())() }));
      const ending = isRefused(make, odd)
        ? { attempts: 1, outcome: 'refused' }
        : { attempts: 2, outcome: failed };
      expect(saga).toMatchObject({ status: 'compensated', steps: [{ ...ending, error: stored }] });
    },
  },
  {
    name: `the undo of a ${method}`,
    async play(make) {
      const saga = await run(async (it) => {
        await it[method]('a', { run: () => 1, undo: () => Promise.reject(make()) });
        throw new Refusal('No.');
      });
      expect(saga).toMatchObject({ status: 'stuck', problem: { ...stored, step: 'a' } });
    },
  },
];

/** A row for something that is added to the worker around one step. */
const hooked = (
  name: string,
  add: (thrower: () => never) => () => void,
  ending: object,
): Catch => ({
  name,
  async play(make) {
    const remove = add(fail(make()));
    const saga = await run((it) => it.step('a', { run: () => 7 })).finally(remove);
    expect(saga).toMatchObject(ending);
  },
});
const done = { status: 'completed', result: 7 };

const places: Catch[] = [
  ...work('step', 'unknown'),
  ...work('transaction', 'not-run'),
  {
    name: 'a body',
    async play(make) {
      const status = isInstance(make(), Refusal) ? 'compensated' : 'stuck';
      expect(await run(fail(make()))).toMatchObject({ status });
    },
  },
  {
    name: 'a body, on a replay',
    async play(make) {
      let runs = 0;
      const saga = await run((it) => (runs++ ? fail(make())() : it.sleep('rest', 20)));
      // On a slow machine the sleep may be over before the saga has left its worker.
      expect(saga.problem?.code).toBe(runs > 1 ? 'HISTORY_MISMATCH' : undefined);
    },
  },
  {
    name: "a result's toJSON",
    async play(make) {
      const saga = await run((it) => it.step('a', { run: () => ({ toJSON: fail(make()) }) }));
      expect(saga).toMatchObject({ status: 'stuck', steps: [{ outcome: 'unknown' }] });
    },
  },
  {
    name: 'classify',
    async play(make) {
      const step = { run: fail(new Error('Lost.')), classify: fail(make()) };
      expect((await run((it) => it.step('a', step))).steps).toMatchObject([{ outcome: 'unknown' }]);
    },
  },
  hooked('aroundStep, before the step', (aroundStep) => sagas.use({ aroundStep }), {
    status: 'compensated',
    steps: [{ outcome: expect.stringMatching(/not-run|refused/) }],
  }),
  hooked(
    'aroundStep, after the step',
    (thrower) => sagas.use({ aroundStep: (_, next) => next().then(thrower) }),
    done,
  ),
  hooked('traceparent', (traceparent) => sagas.use({ traceparent }), done),
  hooked('a listener', (thrower) => sagas.on('attempted', thrower), done),
  {
    name: "a barrier's action",
    async play(make) {
      const key = { run: crypto.randomUUID() };
      const thrown = make();
      await db.transaction(async (tx) => {
        const isSame = await barrier(tx, key, fail(thrown)).catch((error) => error === thrown);
        expect([isSame, await barrier(tx, key, () => 'ran')]).toEqual([true, 'ran']);
      });
    },
  },
  {
    name: "testSaga's check",
    async play(make) {
      const testing = testSaga(definition, { input: undefined, check: fail(make()) });
      expect(await testing.catch((error) => error.code)).toBe('SAGA_TEST_FAILED');
    },
  },
];

describeWith('postgres', 'what sagas catch', () => {
  const postgres = usePostgres();
  beforeAll(async () => {
    db = await openDatabase(await postgres.createDatabase());
    sagas = await startSagas({ db, sagas: [definition], logger: quiet });
  });
  afterAll(() => sagas.stop().then(() => db.close()));
  describeCatches(places);
});
