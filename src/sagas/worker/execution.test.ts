import { setTimeout as pause } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Refusal } from '../../core/errors.js';
import { manualClock } from '../../testing/manual-clock.js';
import { MemorySaga } from '../../testing/saga/memory-saga.js';
import { defineSaga } from '../definition.js';
import { MAX_STEPS } from '../limits.js';
import type { Saga } from '../types.js';

function setUp() {
  const clock = manualClock();
  const record = new MemorySaga({ id: 'one', input: undefined, clock });
  const claim = (body: (saga: Saga) => Promise<unknown>) =>
    record.claim(defineSaga({ name: 'test' }, body));
  return { clock, record, claim };
}

test('a body that awaits something of its own between steps still replays', async () => {
  const { clock, claim } = setUp();
  let runs = 0;
  async function body(saga: Saga) {
    await pause(1);
    await saga.step('a', { run: () => ++runs });
    await pause(1);
    await saga.sleep('rest', '1h');
    return runs;
  }
  expect(await claim(body).run()).toMatchObject({ status: 'waiting' });
  await clock.advance('1h');
  expect(await claim(body).run()).toMatchObject({ status: 'completed', result: '1' });
});

test('a body that hangs is stuck, and does not hold its worker', async () => {
  const { clock, claim } = setUp();
  const departure = claim(() => new Promise(() => {})).run();
  await clock.advance('10s');
  expect(await departure).toMatchObject({ status: 'stuck', problem: { code: 'BODY_HUNG' } });
});

test('a step inside a step is caught on the first run, not on some later replay', async () => {
  const { clock, claim } = setUp();
  const departure = claim((saga) =>
    saga.step('outer', { run: () => saga.step('inner', { run: () => 1 }) }),
  ).run();
  await expect.poll(() => clock.pendingTimers()).toBe(1);
  await clock.advance('30s');
  expect(await departure).toMatchObject({ status: 'stuck', problem: { code: 'NESTED_STEP' } });
});

test('a saga that never stops asking is stuck at the limit', async () => {
  const { record, claim } = setUp();
  const endless = claim(async (saga) => {
    for (let round = 0; ; round++) await saga.sleep(`${round}`, 0);
  });
  expect(await endless.run()).toMatchObject({ problem: { code: 'TOO_MANY_STEPS' } });
  expect(record.state.entries).toHaveLength(MAX_STEPS);
});

test('an undo that a deploy removed is missed out loud', async () => {
  const { clock, claim } = setUp();
  const body = (undo?: () => void) => async (saga: Saga) => {
    await saga.step('a', { run: () => 1, undo });
    await saga.sleep('rest', '1h');
    throw new Refusal('No.');
  };
  await claim(body(() => {})).run();
  await clock.advance('1h');
  expect(await claim(body()).run()).toMatchObject({
    status: 'stuck',
    problem: { code: 'HISTORY_MISMATCH' },
  });
});

test('a step gets another attempt after any outage, but one that keeps killing its worker is undone', async () => {
  const { clock, claim } = setUp();
  const log: string[] = [];
  for (let isDead = true; isDead; await clock.advance('1h')) {
    const execution = claim((saga) =>
      saga.step('poison', {
        run: () => execution.abort(log.push('run')),
        undo: (_, { outcome }) => log.push(outcome),
      }),
    );
    isDead = await execution.run().then(
      () => false,
      () => true,
    );
  }
  expect(log).toEqual([...Array(10).fill('run'), 'unknown']);
});

test('a cancellation while a completing saga undoes a step in doubt does not begin that undo again', async () => {
  const { record, claim } = setUp();
  const log: string[] = [];
  const departure = await claim(async (saga) => {
    await saga.step('a', { run: () => 1, undo: () => log.push('undo a') });
    const doubtful = saga.step('b', {
      attempts: 1,
      run: () => Promise.reject(new Error('Lost.')),
      async undo() {
        log.push('undo b begins');
        record.cancel('Enough.');
        await pause(10);
        log.push('undo b ends');
      },
    });
    await doubtful.catch(() => {});
  }).run();
  expect(departure.status).toBe('compensated');
  expect(log).toEqual(['undo b begins', 'undo b ends', 'undo a']);
});
