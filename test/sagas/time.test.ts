import { setTimeout as pause } from 'node:timers/promises';
import { type Database, openDatabase } from 'trysail/database';
import { defineSaga, payload } from 'trysail/sagas';
import { manualClock } from 'trysail/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/core/clock.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { inPgTransaction, startWorker, untilStatus } from './support.js';

const HOUR = 3_600_000;

/** Sets the process's date wrong until the test ends, as NTP or an operator may. */
function stepClock(by: number): void {
  const { now } = Date;
  Date.now = () => now() + by;
  onTestFinished(() => void (Date.now = now));
}

async function ridesOutAStep(db: Database, by: number): Promise<void> {
  const definition = defineSaga({ name: 'test' }, async (saga) => {
    await saga.step('a', {
      backoff: { initial: 20 },
      run({ attempt }) {
        // Forward during an attempt, or back during the wait after it.
        if (attempt === 1 && by > 0) stepClock(by);
        if (attempt < 3) throw new Error('Down.');
      },
    });
    await saga.sleep('a moment', 20);
    return 'done';
  });
  const sagas = await startWorker(db, [definition]);
  sagas.on('attempted', ({ attempt }) => attempt === 1 && by < 0 && stepClock(by));
  await sagas.start(definition, { id: 'one' });
  await expect.poll(async () => (await sagas.get('one'))?.finishedAt).toBeDefined();
  expect(await sagas.get('one')).toMatchObject({ result: 'done' });
}

test('on the embedded engine, a step of the clock has no effect', async () => {
  const db = await openDatabase({ memory: true });
  onTestFinished(() => db.close());
  await ridesOutAStep(db, HOUR);
});

describeWith('postgres', 'sagas and time', () => {
  const postgres = usePostgres();

  const waits = defineSaga({ name: 'waits', signals: { go: payload() } }, async (saga) => {
    if (saga.id === 'sleep') await saga.sleep('rest', '30m');
    if (saga.id === 'moment') await saga.sleep('rest', 300);
    if (saga.id.startsWith('signal')) await saga.waitFor('go', { timeout: '30m' });
  });

  test.each([HOUR, -HOUR])('retries ride out a step of %i ms in the clock', async (by) =>
    ridesOutAStep(await postgres.open(), by),
  );

  test.each([HOUR, -HOUR])(
    'a worker that starts %i ms out keeps to the sleeps, timeouts and retention of others',
    async (by) => {
      const db = await postgres.open();
      const first = await startWorker(db, [waits]);
      await (await first.start(waits, { id: 'finished' })).result();
      for (const id of ['sleep', 'signal']) {
        await first.start(waits, { id });
        await untilStatus(first, id, 'waiting');
      }
      await first.start(waits, { id: 'moment' });
      await first.stop();
      stepClock(by);
      const second = await startWorker(db, [waits], { retention: '30m' });
      await untilStatus(second, 'moment', 'completed');
      await (await second.start(waits, { id: 'new' })).result();
      expect((await second.count()).byStatus).toMatchObject({ waiting: 2, completed: 3 });
      await second.signal('signal', 'go');
      await untilStatus(second, 'signal', 'completed');
    },
  );

  test('the manual clock drives sleeps and signal timeouts', async () => {
    const clock = manualClock();
    const sagas = await startWorker(await postgres.open(), [waits], {
      clock,
      lease: '8h',
      pollInterval: '1m',
    });
    for (const id of ['sleep', 'signal']) {
      await sagas.start(waits, { id });
      await untilStatus(sagas, id, 'waiting');
    }
    const ended = () => clock.advance('5m').then(async () => (await sagas.count()).byStatus);
    await expect.poll(ended).toMatchObject({ completed: 1, compensated: 1 });
    expect(clock.now()).toBeGreaterThanOrEqual(HOUR / 2);
  });

  /** The most buffers that one of an idle worker's statements reads. */
  async function idleCost(db: Database): Promise<number> {
    // Polls have connections of their own, behind another object of the same class.
    const spy = vi.spyOn(Object.getPrototypeOf(db) as Database, 'query');
    await expect.poll(() => spy.mock.calls.length).toBeGreaterThan(10);
    const calls = spy.mock.calls.slice(-4);
    spy.mockRestore();
    let most = 0;
    for (const [sql, values] of calls) {
      const text = typeof sql === 'string' ? sql : sql.text;
      const { rows } = await db.transaction(async (tx) => {
        // A connection's first call of a function also reads the catalogs, to compile it.
        await tx.query(text, values);
        return tx.query<any>(`explain (analyze, buffers, format json) ${text}`, values);
      });
      const { Plan: plan } = rows[0]['QUERY PLAN'][0];
      most = Math.max(most, plan['Shared Hit Blocks'] + plan['Shared Read Blocks']);
    }
    return most;
  }

  test("a long transaction elsewhere leaves an idle worker's polls cheap", async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    await startWorker(db, [waits]);
    await inPgTransaction(url, async (long) => {
      await long.query('select pg_current_xact_id()');
      // What 40,000 sagas leave behind: half were due in the past, and half had a timeout to come.
      await db.query(`
        insert into trysail.sagas (id, name, version, nonce, created_at, wake_at)
        select n, 'waits', 1, gen_random_uuid(), now(), now() + (n - 20000) * interval '1 hour'
        from generate_series(1, 40000) n;
        update trysail.sagas set status = 'completed', wake_at = null, finished_at = now()`);
      expect(await idleCost(db)).toBeLessThan(50);
      await db.query('analyze trysail.sagas');
      expect(await idleCost(db)).toBeLessThan(50);
    });
  });

  test('polls find what a transaction started or woke long before it committed', async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    // With `now` stopped, no poll ever starts afresh.
    const clock = { ...systemClock, now: () => 0, wallTime: () => Date.now() };
    const sagas = await startWorker(db, [waits], { clock });
    for (const id of ['signal', 'signal to cancel']) {
      await sagas.start(waits, { id });
      await untilStatus(sagas, id, 'waiting');
    }
    for (const [id, status, act] of [
      ['late', 'completed', (tx) => sagas.start(waits, { id: 'late', tx })],
      ['signal', 'completed', (tx) => sagas.signal('signal', 'go', undefined, { tx })],
      ['signal to cancel', 'compensated', (tx) => sagas.cancel('signal to cancel', { tx })],
    ] as [string, string, (tx: any) => Promise<unknown>][]) {
      await inPgTransaction(url, async (tx) => {
        await act(tx);
        // A later transaction ends first, and polls go by.
        await db.query('select pg_current_xact_id()');
        await pause(100);
      });
      await untilStatus(sagas, id, status);
    }
  });
});
