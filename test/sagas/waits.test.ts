import { Refusal } from 'trysail';
import { defineSaga, payload, retrySaga } from 'trysail/sagas';
import { expect, expectTypeOf, test } from 'vitest';
import { z } from 'zod';
import { systemClock } from '../../src/core/clock.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, gate, inPgTransaction, recorder, startWorker, untilStatus } from './support.js';

const HOUR = 3_600_000;

/** Timers stay real, so the worker keeps polling, while the date moves only when told to. */
function calendar() {
  let now = Date.now();
  return { clock: { ...systemClock, wallTime: () => now }, skip: (by: number) => (now += by) };
}

describeWith('postgres', 'sleeps, signals, cancellation and commit', () => {
  const postgres = usePostgres();

  test('a sleeping saga is on no worker, and wakes on another without repeating a step', async () => {
    const { log, step } = recorder();
    const { clock, skip } = calendar();
    const definition = defineSaga({ name: 'test' }, async (saga) => {
      await saga.step('a', step('a'));
      await saga.sleep('a day', '1d');
      return saga.step('b', step('b'));
    });
    const db = await postgres.open();
    const first = await startWorker(db, [definition], { clock });
    await first.start(definition, { id: 'one' });
    await untilStatus(first, 'one', 'waiting');
    await expect.poll(() => first.stats().running).toBe(0);
    expect((await first.get('one'))?.wakeAt).toEqual(new Date(clock.wallTime() + 24 * HOUR));
    await first.stop();
    skip(24 * HOUR);
    const second = await startWorker(db, [definition], { clock });
    expect(await second.handle(definition, 'one').result()).toBe('b');
    expect(log).toEqual(['a', 'b']);
  });

  test("retries are durable, honour Retry-After, and end after retryFor's 15 minutes", async () => {
    const { log, step } = recorder();
    const { clock, skip } = calendar();
    const busy = () => Promise.reject(Object.assign(new Error('Busy.'), { retryAfter: 600_000 }));
    const definition = defineSaga({ name: 'test' }, (saga) => saga.step('a', step('a', busy)));
    const sagas = await startWorker(await postgres.open(), [definition], { clock });
    const handle = await sagas.start(definition, { id: 'one' });
    await untilStatus(sagas, 'one', 'waiting');
    expect((await sagas.get('one'))?.wakeAt).toEqual(new Date(clock.wallTime() + 600_000));
    skip(600_000);
    await expect(handle.result()).rejects.toThrow('Busy.');
    expect(log).toEqual(['a', 'a', 'undo a (unknown)']);
  });

  test('signals are checked, buffered if early, taken in order and dropped if repeated', async () => {
    const first = gate();
    const definition = defineSaga({ name: 'test', signals: { bid: z.number() } }, async (saga) => {
      await saga.step('open', { run: first.pass });
      const bids = [
        await saga.waitFor('bid'),
        await saga.waitFor('bid'),
        await saga.waitFor('bid'),
      ];
      expectTypeOf(bids).toEqualTypeOf<number[]>();
      return bids;
    });
    const sagas = await startWorker(await postgres.open(), [definition]);
    const handle = await sagas.start(definition, { id: 'one' });
    expect(await handle.signal('bid', 1, { key: 'k' })).toBe(true);
    expect(await handle.signal('bid', 1, { key: 'k' })).toBe(false);
    await sagas.signal('one', 'bid', 2);
    await expect(sagas.signal('one', 'bid', 'three')).rejects.toMatchObject({
      code: 'INVALID_PAYLOAD',
    });
    await expect(sagas.signal('one', 'bod', 3)).rejects.toMatchObject({ code: 'UNKNOWN_SIGNAL' });
    await expect(sagas.signal('two', 'bid', 3)).rejects.toMatchObject({ code: 'SAGA_NOT_FOUND' });
    first.open();
    await untilStatus(sagas, 'one', 'waiting');
    await handle.signal('bid', 3);
    expect(await handle.result()).toEqual([1, 2, 3]);
    expect(await handle.signal('bid', 4)).toBe(false);
  });

  test('a signal that races the saga being suspended is never missed', async () => {
    const definition = defineSaga({ name: 'test', signals: { go: payload() } }, async (saga) => {
      for (let round = 0; round < 3; round++) await saga.waitFor('go');
      return 'done';
    });
    const db = await postgres.open();
    const sagas = await startWorker(db, [definition]);
    await startWorker(db, [definition]);
    const results = Array.from({ length: 100 }, async (_, id) => {
      const handle = await sagas.start(definition, { id: `${id}` });
      for (let round = 0; round < 3; round++) await handle.signal('go');
      return handle.result();
    });
    expect(await Promise.all(results)).toEqual(Array(100).fill('done'));
  });

  test('a wait that times out undoes the saga', async () => {
    const { log, step } = recorder();
    const definition = defineSaga(
      { name: 'test', signals: { approved: payload() } },
      async (saga) => {
        await saga.step('a', step('a'));
        await saga.waitFor('approved', { timeout: 10 });
      },
    );
    const sagas = await startWorker(await postgres.open(), [definition]);
    const handle = await sagas.start(definition, { id: 'one' });
    await expect(handle.result()).rejects.toMatchObject({ cause: { code: 'SIGNAL_TIMEOUT' } });
    expect(log).toEqual(['a', 'undo a (done)']);
  });

  test('cancel reaches a sleeping saga, and its body cannot catch it', async () => {
    const { log, step } = recorder();
    const definition = defineSaga({ name: 'test' }, async (saga) => {
      await saga.step('a', step('a'));
      await saga.sleep('long', '365d').catch(() => {});
      await saga.step('b', step('b'));
    });
    const sagas = await startWorker(await postgres.open(), [definition]);
    const handle = await sagas.start(definition, { id: 'one' });
    await untilStatus(sagas, 'one', 'waiting');
    expect(await sagas.cancel('one', { reason: 'Changed my mind.' })).toBe(true);
    await expect(handle.result()).rejects.toThrow('Changed my mind.');
    expect(log).toEqual(['a', 'undo a (done)']);
  });

  test.each(['step', 'commit', 'return'])(
    'a cancel during a step wins over the %s after it',
    async (next) => {
      const { log, step } = recorder();
      const slow = gate();
      const definition = defineSaga({ name: 'test' }, async (saga) => {
        await saga.step('a', step('a', slow.pass));
        if (next === 'commit') await saga.commit();
        if (next !== 'return') await saga.step('b', step('b'));
      });
      const url = await postgres.createDatabase();
      const sagas = await startWorker(await postgres.open({ url }), [definition], {
        pollInterval: '1h',
        lease: '8h',
      });
      const handle = await sagas.start(definition, { id: 'one' });
      await slow.reached;
      // A transaction of pg's own sends no wake-up, so only the checkpoint can reveal the cancel.
      expect(await inPgTransaction(url, (tx) => sagas.cancel('one', { tx }))).toBe(true);
      slow.open();
      await expect(handle.result()).rejects.toMatchObject({ cause: { code: 'SAGA_CANCELLED' } });
      expect(log).toEqual(['a', 'undo a (done)']);
    },
  );

  test('after commit it only goes forward: no cancel, and a refusal waits for a retry', async () => {
    const { log, step } = recorder();
    let ship: () => string = fail(new Refusal('No courier.'));
    const definition = defineSaga({ name: 'test' }, async (saga) => {
      await saga.step('pay', step('pay'));
      await saga.commit();
      return saga.step(
        'ship',
        step('ship', () => ship()),
      );
    });
    const db = await postgres.open();
    const sagas = await startWorker(db, [definition]);
    const handle = await sagas.start(definition, { id: 'one' });
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_STUCK', step: 'ship' });
    expect(await handle.cancel()).toBe(false);
    ship = () => 'shipped';
    await retrySaga(db, 'one');
    expect(await handle.result()).toBe('shipped');
    expect(log).toEqual(['pay', 'ship', 'ship']);
  });

  test('a wait for the result can be aborted, and ends when the instance stops', async () => {
    const definition = defineSaga({ name: 'test' }, (saga) => saga.sleep('long', '1d'));
    const sagas = await startWorker(await postgres.open(), [definition]);
    const handle = await sagas.start(definition, { id: 'one' });
    await expect(handle.result({ signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    const code = handle.result().catch((error) => error.code);
    await sagas.stop();
    expect(await code).toBe('SAGAS_STOPPED');
  });

  test('retention deletes finished sagas with their history, and no others', async () => {
    const { clock, skip } = calendar();
    const definition = defineSaga({ name: 'test', signals: { go: payload() } }, (saga) =>
      saga.waitFor('go'),
    );
    const db = await postgres.open();
    const sagas = await startWorker(db, [definition], { clock, retention: 50 });
    await sagas.start(definition, { id: 'waiting' });
    const finished = await sagas.start(definition, { id: 'finished' });
    await finished.signal('go');
    await finished.result();
    skip(51);
    await expect.poll(() => sagas.get('finished')).toBeUndefined();
    const { rows } = await db.query(
      'select saga_id from trysail.saga_steps union all select saga_id from trysail.saga_signals',
    );
    expect(rows).toEqual([{ saga_id: 'waiting' }]);
  });
});
