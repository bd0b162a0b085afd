import { defineSaga, type Saga } from 'trysail/sagas';
import { expect, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { deaf, gate, recorder, startWorker, untilStatus } from './support.js';

const define = (body: (saga: Saga) => Promise<unknown>, version = 1) =>
  defineSaga({ name: 'test', version, steps: { attempts: 2, backoff: { initial: 1 } } }, body);

describeWith('postgres', 'rolling deploys', () => {
  const postgres = usePostgres();

  test('in a rolling deploy each saga runs only on its own version', async () => {
    const [first, second] = [define(async () => 'first', 1), define(async () => 'second', 2)];
    const db = await postgres.open();
    const client = await startWorker(db, [first, second], { concurrency: 0 });
    const older = await client.start(first, { id: 'older' });
    const newer = await client.start(second, { id: 'newer' });
    const upgraded = await startWorker(db, [second]);
    expect(await newer.result()).toBe('second');
    expect((await client.get('older'))?.status).toBe('running');
    expect((await upgraded.start(second, { id: 'older' })).created).toBe(false);
    await expect(upgraded.start(first, { id: 'x' })).rejects.toMatchObject({
      code: 'UNKNOWN_SAGA',
    });
    await startWorker(db, [first, second]);
    expect(await older.result()).toBe('first');
  });

  test('stop lets the running step end, and hands the saga on with no wait for its lease', async () => {
    const { log, step } = recorder();
    const slow = gate();
    const definition = define(async (saga) => {
      await saga.step('a', step('a', slow.pass));
      await saga.step('b', step('b'));
    });
    const db = await postgres.open();
    const leaving = await startWorker(db, [definition], { ...deaf, stopTimeout: '1m' });
    await leaving.start(definition, { id: 'one' });
    await slow.reached;
    const stopped = leaving.stop();
    slow.open();
    await stopped;
    expect(log).toEqual(['a']);
    await untilStatus(await startWorker(db, [definition]), 'one', 'completed');
    expect(log).toEqual(['a', 'b']);
  });
});
