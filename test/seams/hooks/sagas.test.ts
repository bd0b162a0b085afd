import { Refusal } from 'trysail';
import type { Database } from 'trysail/database';
import { openDatabase } from 'trysail/database';
import { barrier, defineSaga, type SagasOptions, startSagas } from 'trysail/sagas';
import { testSaga } from 'trysail/testing';
import { afterAll, beforeAll, expect } from 'vitest';
import { systemClock } from '../../../src/core/clock.js';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

let db: Database;
let plays = 0;

/** A body is given up on after ten seconds, which this clock makes one. */
const clock = {
  ...systemClock,
  setTimer: (callback: () => void, delay: number) =>
    systemClock.setTimer(callback, delay === 10_000 ? 1000 : delay),
};
const steps = { timeout: 500, attempts: 2, undoRetryFor: 0, backoff: { initial: 0 } };
const schemaOf = (validate: never) => ({ '~standard': { version: 1, vendor: 'test', validate } });
const other = defineSaga({ name: 'other' }, async () => 1);

interface Scenario {
  body: (saga: any, input: any) => unknown;
  definition?: object;
  options?: Partial<SagasOptions>;
  before?: (sagas: any) => unknown;
  after?: (handle: any) => unknown;
}

/** Runs one saga to its end, which it must reach without its worker letting go of it. */
async function run(stage: Stage, { body, definition, options, before, after }: Scenario) {
  const id = `saga-${++plays}`;
  const saga = defineSaga({ name: id, steps, ...definition }, body);
  const { logger } = stage;
  const sagas = await startSagas({ db, sagas: [saga], clock, logger, ...options });
  const reentries: Promise<unknown>[] = [];
  stage.reenter = () => (reentries[reentries.length] = sagas.get(id));
  try {
    before?.(sagas);
    const handle = await sagas.start(saga, { id, input: 'given' });
    await after?.(handle);
    const result = await handle.result().catch((error) => (stage.report(error), error.code));
    expect(sagas.stats().dropped).toBe(0);
    const { steps: history, traceparent } = (await sagas.get(id))!;
    return [result, traceparent, history.map(({ status, outcome }) => [status, outcome])];
  } finally {
    await Promise.allSettled(reentries);
    await sagas.stop();
  }
}

const oneStep = (step: object) => (saga: any) => saga.step('a', step);
const lost = () => Promise.reject(new Error('Lost.'));

/** The rows for a step's two functions. */
const work = (type: string, method: string): Hook[] => [
  {
    name: `${type}.run`,
    kind: 'awaited',
    good: () => 7,
    play: (stage) => run(stage, { body: (saga) => saga[method]('a', { run: stage.hook }) }),
  },
  {
    name: `${type}.undo`,
    kind: 'awaited',
    good() {},
    nonsense: [],
    play: (stage) =>
      run(stage, {
        async body(saga) {
          await saga[method]('a', { run: () => 1, undo: stage.hook });
          throw new Refusal('No.');
        },
      }),
  },
];

/** The row for a hook around a step that works, or one that is refused. */
const around = (title: string, step: () => unknown, ending: string): Hook => ({
  name: `SagaHooks.aroundStep ${title}`,
  kind: 'awaited',
  good: (_attempt, next) => next(),
  nonsense: [undefined],
  async play(stage) {
    let runs = 0;
    const seen = await run(stage, {
      body: oneStep({ run: () => (runs++, step()), attempts: 1 }),
      options: { hooks: { aroundStep: stage.hook } },
    });
    expect([runs, seen[0]]).toEqual(runs ? [1, ending] : [0, 'SAGA_COMPENSATED']);
    return seen;
  },
});

const barrierRow = (phase: 'run' | 'undo'): Hook => ({
  name: phase === 'run' ? 'barrier.action' : 'barrier.revert',
  kind: 'awaited',
  good: () => 7,
  nonsense: phase === 'run' ? [Symbol('nonsense')] : [],
  unlimited: "It runs in its caller's transaction, whose limits are the caller's.",
  async play(stage) {
    const key = `key-${++plays}`;
    if (phase === 'undo') await db.transaction((tx) => barrier(tx, { run: key }, () => 1));
    return db.transaction((tx) => {
      stage.reenter = () => barrier(tx, { run: `${key} inside` }, () => 1);
      return barrier(tx, { [phase]: key } as { run: string }, stage.hook);
    });
  },
});

const testSagaRow = (hook: 'reset' | 'check'): Hook => ({
  name: `TestSagaOptions.${hook}`,
  kind: 'awaited',
  good() {},
  nonsense: [],
  unlimited: 'The test runner has the time limit.',
  play(stage) {
    const options = { input: undefined, check() {} };
    stage.reenter = () => testSaga(other, options);
    return testSaga(other, { ...options, [hook]: stage.hook }).then(
      (runs) => runs.length,
      (error) => stage.report(error),
    );
  },
});

const rows: Hook[] = [
  ...work('Step', 'step'),
  ...work('TransactionStep', 'transaction'),
  around('of a step that works', () => 'done', 'done'),
  around('of a step that fails', lost, 'SAGA_COMPENSATED'),
  barrierRow('run'),
  barrierRow('undo'),
  testSagaRow('reset'),
  testSagaRow('check'),
  {
    name: 'defineSaga.body',
    kind: 'awaited',
    good: (saga) => saga.step('a', { run: () => 7 }),
    play: (stage) => run(stage, { body: stage.hook }),
  },
  {
    name: 'StepOptions.classify',
    kind: 'sync',
    good: () => 'refused',
    play: (stage) => run(stage, { body: oneStep({ run: lost, classify: stage.hook }) }),
  },
  {
    name: 'BackoffOptions.random of a step',
    kind: 'sync',
    good: () => 0.5,
    play: (stage) =>
      run(stage, { body: oneStep({ run: lost, backoff: { initial: 1, random: stage.hook } }) }),
  },
  {
    name: 'SagaHooks.traceparent',
    kind: 'sync',
    good: () => `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`,
    play: (stage) => run(stage, { body: () => 1, options: { hooks: { traceparent: stage.hook } } }),
  },
  ...['started', 'attempted', 'completed'].map(
    (event): Hook => ({
      name: `Sagas.on ${event}`,
      kind: 'listener',
      good() {},
      play: (stage) =>
        run(stage, {
          body: oneStep({ run: () => 7 }),
          before: (sagas) => sagas.on(event, stage.hook),
        }),
    }),
  ),
  {
    name: 'defineSaga.input',
    kind: 'awaited',
    good: () => ({ value: 'checked' }),
    unlimited: 'Its caller awaits it, and nothing is held meanwhile.',
    play: (stage) =>
      run(stage, {
        body: (_, input) => input,
        definition: { input: schemaOf(stage.hook as never) },
      }),
  },
  {
    name: 'SagaOptions.signals',
    kind: 'awaited',
    good: () => ({ value: 'checked' }),
    unlimited: 'Its caller awaits it, and nothing is held meanwhile.',
    play: (stage) =>
      run(stage, {
        body: (saga) => saga.waitFor('go'),
        definition: { signals: { go: schemaOf(stage.hook as never) } },
        after: (handle) => handle.signal('go', 'given'),
      }),
  },
];

describeWith('postgres', "sagas' hooks", () => {
  const postgres = usePostgres();
  beforeAll(async () => {
    db = await openDatabase(await postgres.createDatabase());
  });
  afterAll(() => db.close());
  describeHooks(rows);
});
