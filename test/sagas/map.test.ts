import { Refusal } from 'trysail';
import {
  defineSaga,
  getSaga,
  payload,
  retrySaga,
  type Saga,
  type SagaBranch,
  type SagasOptions,
  settleSagaStep,
} from 'trysail/sagas';
import { manualClock } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { expireLeases, fail, gate, recorder, startWorker, untilStatus } from './support.js';

const upTo = (count: number): number[] => [...Array(count).keys()];
const declined = { run: fail(new Refusal('Declined.')) };
const nothing = { run: () => {} };

describeWith('postgres', 'saga.map', () => {
  const postgres = usePostgres();

  async function start(body: (saga: Saga) => Promise<unknown>, options?: Partial<SagasOptions>) {
    const definition = defineSaga({ name: 'test', signals: { go: payload() } }, body);
    const db = await postgres.open();
    const sagas = await startWorker(db, [definition], options);
    const handle = await sagas.start(definition, { id: 'one' });
    const steps = async (status: string) =>
      (await sagas.get('one'))?.steps.filter((it) => it.status === status).map(({ name }) => name);
    return { db, sagas, handle, steps };
  }

  test("runs so many at a time, with a key for each, and gives results in the items' order", async () => {
    const first = gate();
    const keys = new Set<string>();
    let [running, most] = [0, 0];
    const { handle, steps } = await start((saga) =>
      saga.map('double', new Set(upTo(20)), { concurrency: 3 }, (branch, item) =>
        branch.step('it', {
          async run({ idempotencyKey }) {
            most = Math.max(most, ++running);
            if (keys.add(idempotencyKey).size === 20) first.open();
            await (item === 0 ? first.pass() : undefined);
            running--;
            return item * 2;
          },
        }),
      ),
    );
    expect(await handle.result()).toEqual(upTo(20).map((item) => item * 2));
    expect(most).toBe(3);
    expect(await steps('done')).toEqual(['double', ...upTo(20).map((at) => `double.${at}.it`)]);
  });

  test('nests, and takes no items, or branches with no steps', async () => {
    const { handle, steps } = await start((saga) =>
      saga.map('rows', [[], [1, 2]], {}, (row, cells) =>
        row.map('cells', cells, {}, (cell, value) =>
          value === 1 ? 'plain' : cell.step('read', { run: () => value }),
        ),
      ),
    );
    expect(await handle.result()).toEqual([[], ['plain', 2]]);
    expect(await steps('done')).toContain('rows.1.cells.1.read');
  });

  test('over 500 items, failing at the last, undoes them all, though killed on the way there and back', async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    await db.query('create table ledger (at serial, what text, seat integer)');
    for (const HANG_AT of ['pay 250', 'refund 250', '']) {
      const env = { DATABASE_URL: url, HANG_AT };
      const child = startChild(new URL('map-worker.ts', import.meta.url), { env });
      onTestFinished(() => child.stop());
      if (!HANG_AT) break;
      await child.message();
      await child.kill('SIGKILL');
      await expireLeases(db);
    }
    const status = async () => (await getSaga(db, 'one'))?.status;
    await expect.poll(status, { timeout: 60_000, interval: 200 }).toBe('compensated');

    const { rows } = await db.query<{ story: string }>(
      "select string_agg(what, ' ' order by at) as story from ledger group by seat order by seat",
    );
    const stories = rows.map(({ story }) => story);
    expect(stories).toHaveLength(501);
    expect(stories.slice(0, 493)).toEqual([
      'open close',
      ...Array(492).fill('book pay refund free'),
    ]);
    // The last few may have been stopped before they paid.
    for (const story of stories.slice(493)) expect(story).toMatch(/^book (pay refund )?free$/);
    const last = await db.query('select what from ledger order by at desc limit 1');
    expect(last.rows).toEqual([{ what: 'close' }]);
    const saga = await getSaga(db, 'one');
    expect(saga).toMatchObject({ cause: { step: 'seats.499.pay' }, problem: undefined });
    const hung = saga?.steps.filter(({ name }) => name === 'seats.250.pay');
    expect(hung?.map(({ attempts }) => attempts)).toEqual([2, 2]);
  }, 120_000);

  test('a failure starts no more, ends sleeps, and undoes a step in doubt as unknown', async () => {
    const { log, step } = recorder();
    const { handle, steps } = await start((saga) =>
      saga.map('all', upTo(9), { concurrency: 3 }, async (branch, item) => {
        await branch.step('a', step(`a${item}`));
        if (item === 0) await branch.sleep('long', '1d');
        if (item === 2) await branch.step('b', declined);
        await branch.step('b', {
          ...step('b', fail(new Error('Lost.'))),
          backoff: { initial: '20s' },
        });
      }),
    );
    await expect(handle.result()).rejects.toMatchObject({
      code: 'SAGA_COMPENSATED',
      step: 'all.2.b',
    });
    expect(log.filter((line) => /a\d$/.test(line))).toEqual(['a0', 'a1', 'a2']);
    expect(log.filter((line) => /undo (b|a1)/.test(line)).slice(-2)).toEqual([
      'undo b (unknown)',
      'undo a1 (done)',
    ]);
    expect(await steps('abandoned')).toEqual(['all.0.long']);
  });

  test('if the body catches the failure, the branches under way run to their ends', async () => {
    const { log, step } = recorder();
    const { handle } = await start((saga) =>
      saga
        .map('all', upTo(5), { concurrency: 2 }, async (branch, item) => {
          await (item === 0 ? branch.step('a', declined) : branch.sleep('a', 200));
          await branch.step('b', step(`b${item}`));
        })
        .catch((error) => saga.step('report', { run: () => error.step })),
    );
    expect(await handle.result()).toBe('all.0.a');
    expect(log).toEqual(['b1']);
  });

  test('can be cancelled, and keeps the concurrency that it began with', async () => {
    const { log, step } = recorder();
    let concurrency = 3;
    const { sagas, handle, steps } = await start((saga) =>
      saga.map('all', upTo(9), { concurrency }, async (branch, item) => {
        await branch.step('a', step(`${item}`));
        await branch.sleep('long', '1d');
      }),
    );
    await untilStatus(sagas, 'one', 'waiting');
    expect(await steps('running')).toEqual(['all']);
    concurrency = 1;
    await handle.cancel();
    await expect(handle.result()).rejects.toMatchObject({ cause: { code: 'SAGA_CANCELLED' } });
    expect(log).toEqual(['0', '1', '2', 'undo 2 (done)', 'undo 1 (done)', 'undo 0 (done)']);
    expect(await steps('failed')).toEqual(['all']);
  });

  test('a stuck undo holds up its own branch and what came before, until it is settled or retried', async () => {
    const { log, step } = recorder();
    const broken = new Set([3, 4]);
    const { db, sagas, handle, steps } = await start(async (saga) => {
      await saga.step('before', step('before'));
      await saga.map('all', upTo(6), { concurrency: 3 }, async (branch, item) => {
        await branch.step('a', step(`${item}`));
        await branch.step('b', { ...nothing, undo: () => broken.has(item) && declined.run() });
      });
      log.length = 0;
      throw new Refusal('No.');
    });
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_STUCK' });
    expect(log).toEqual([5, 2, 1, 0].map((item) => `undo ${item} (done)`));
    expect(await steps('stuck')).toEqual(['all.4.b', 'all.3.b']);

    await settleSagaStep(db, 'one', 'all.3.b');
    await untilStatus(sagas, 'one', 'stuck');
    expect(log).toEqual(['undo 3 (done)']);
    broken.clear();
    await retrySaga(db, 'one');
    await untilStatus(sagas, 'one', 'compensated');
    expect(log).toEqual(['undo 4 (done)', 'undo before (done)']);
  });

  test('past a commit, one retry mends all the branches that failed together', async () => {
    let isMended = false;
    const { db, sagas, handle, steps } = await start(async (saga) => {
      await saga.commit();
      return saga.map('all', upTo(6), { concurrency: 3 }, (branch, item) =>
        branch.step('pay', { run: () => (isMended ? item : declined.run()) }),
      );
    });
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_STUCK' });
    expect(await steps('stuck')).toEqual(['all.0.pay', 'all.1.pay', 'all.2.pay']);
    await settleSagaStep(db, 'one', 'all.1.pay', { result: 'by cheque' });
    await untilStatus(sagas, 'one', 'stuck');
    isMended = true;
    await retrySaga(db, 'one');
    expect(await handle.result()).toEqual([0, 'by cheque', 2, 3, 4, 5]);
    expect(await steps('done')).toContain('all');
  });

  test('short waits in a long map do not each replay it', async () => {
    let replays = 0;
    const { handle } = await start((saga) => {
      replays++;
      return saga.map('all', upTo(400), { concurrency: 20 }, (branch) => branch.sleep('nap', 15));
    });
    await handle.result();
    expect(replays).toBe(1);
  });

  test('other items on a replay are a mismatch', async () => {
    let count = 2;
    const { sagas, handle } = await start((saga) =>
      saga.map('all', upTo(count), {}, (branch) => branch.sleep('long', '1d')),
    );
    await untilStatus(sagas, 'one', 'waiting');
    count = 3;
    await handle.signal('go', undefined);
    await expect(handle.result()).rejects.toThrow('now has 3 items, not 2');
  });

  function* endless() {
    for (;;) yield 0;
  }
  const deeper = (on: SagaBranch): Promise<unknown> => on.map('in', [0], {}, deeper);
  const inBranch = (code: (branch: any, saga: Saga) => unknown) => (saga: Saga) =>
    saga.map('all', [0], {}, (branch) => code(branch, saga));

  test.each<[string, (saga: Saga) => Promise<unknown>]>([
    ['must be an array or another iterable', (saga) => saga.map('all', 'ab' as never, {}, () => 0)],
    ['at most 10000 items', (saga) => saga.map('all', endless(), {}, () => 0)],
    ['from 1 to 1000', (saga) => saga.map('all', [], { concurrency: 0 }, () => 0)],
    ['takes an object of options', (saga: any) => saga.map('all', [], () => 0)],
    ['nest at most 8 deep', deeper],
    ['cannot wait for a signal', inBranch((branch) => branch.waitFor('go'))],
    ['cannot commit', inBranch((branch) => branch.commit())],
    ['not through that branch', inBranch((_, saga) => saga.step('a', nothing))],
    [
      'not through that branch',
      inBranch((branch, saga) => branch.step('a', nothing).then(() => saga.commit())),
    ],
    ['never awaited the map', async (saga) => void inBranch((on) => on.step('a', declined))(saga)],
    [
      'A late bug',
      (saga) =>
        saga
          .map('all', [declined, nothing], {}, async (branch, step) => {
            await branch.step('a', step);
            await branch.step('b', nothing);
            throw new TypeError('A late bug.');
          })
          .catch(() => {}),
    ],
    ['an invalid Date', (saga) => saga.sleep('nap', new Date('soon'))],
    ['if not a Date', (saga) => saga.sleep('nap', '2030-01-01T00:00:00Z' as never)],
  ])('a misuse makes the saga stuck: %s', async (message, body) => {
    const { handle } = await start(body);
    await expect(handle.result()).rejects.toMatchObject({
      code: 'SAGA_STUCK',
      message: expect.stringContaining(message),
    });
  });

  test('a sleep until a date keeps the first date that it was given, and a past one is no wait', async () => {
    const clock = manualClock();
    const due = new Date(clock.wallTime() + 600_000);
    let replays = 0;
    const { sagas, handle } = await start(
      async (saga) => {
        const date = replays++ === 0 ? due : new Date(8.64e15);
        await saga.sleep('past', new Date(-1));
        await saga.sleep('until', date);
      },
      { clock, lease: '8h', pollInterval: '1m' },
    );
    await untilStatus(sagas, 'one', 'waiting');
    expect([replays, (await sagas.get('one'))?.wakeAt]).toEqual([1, due]);
    await handle.signal('go', undefined);
    const status = () => clock.advance('1m').then(async () => (await sagas.get('one'))?.status);
    await expect.poll(status).toBe('completed');
    expect(clock.wallTime()).toBeGreaterThanOrEqual(due.getTime());
  });
});
