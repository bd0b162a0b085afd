import { Refusal, singleRequest } from 'trysail';
import { countSagas, defineSaga, retrySaga, type Saga, type SagaDefinition } from 'trysail/sagas';
import { startFaultProxy } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { saveCheckpoints } from '../../src/sagas/store/checkpoints.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import {
  deaf,
  expireLeases,
  fail,
  gate,
  quiet,
  recorder,
  startWorker,
  untilStatus,
} from './support.js';

const define = (body: (saga: Saga) => Promise<unknown>, version = 1) =>
  defineSaga({ name: 'test', version, steps: { attempts: 2, backoff: { initial: 1 } } }, body);

describeWith('postgres', 'takeovers, outages and deploys', () => {
  const postgres = usePostgres();

  /** Starts a saga on a worker that will lose its lease without noticing. */
  async function begin(definition: SagaDefinition<unknown>) {
    const db = await postgres.open({ logger: quiet });
    const old = await startWorker(db, [definition], deaf);
    await old.start(definition, { id: 'one' });
    async function takeOver(next: SagaDefinition<unknown>) {
      await expireLeases(db);
      const heir = await startWorker(db, [next]);
      return { heir, handle: heir.handle(next, 'one') };
    }
    return { db, old, takeOver };
  }

  test.each([
    ['refused', new Refusal('No.')],
    ['not run', Object.assign(new Error('connect'), { code: 'ECONNREFUSED' })],
  ])("a dead owner's charge is undone though the new owner's attempt is %s", async (_, error) => {
    const { log, step } = recorder();
    const sent = gate();
    const { takeOver } = await begin(
      define((saga) => saga.step('charge', step('charge', sent.pass))),
    );
    await sent.reached;
    const { handle, heir } = await takeOver(
      define((saga) =>
        saga.step('charge', { ...step('charge', fail(error)), classify: singleRequest }),
      ),
    );
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    expect(log).toEqual(['charge', 'charge', 'undo charge (unknown)']);
    expect(heir.stats().recovered).toBe(1);
  });

  test('an old owner is fenced out: it saves nothing, starts nothing, and cannot catch that', async () => {
    const { log, step } = recorder();
    const slow = gate();
    const body = (who: string, run: () => unknown) => async (saga: Saga) => {
      const first = await saga.step('a', { run }).catch(() => log.push(`${who} caught`));
      await saga.step('b', step(`${who} b`));
      return first;
    };
    const { old, takeOver } = await begin(define(body('old', () => slow.pass().then(() => 'old'))));
    await slow.reached;
    const { handle } = await takeOver(define(body('new', () => 'new')));
    expect(await handle.result()).toBe('new');
    slow.open();
    await expect.poll(() => old.stats()).toMatchObject({ dropped: 1, running: 0 });
    expect(log).toEqual(['new b']);
    expect(await old.get('one')).toMatchObject({ result: 'new', steps: [{ result: 'new' }, {}] });
  });

  test("an old owner's transaction step cannot commit after a takeover", async () => {
    const slow = gate();
    const pay = (who: string, wait: () => unknown) =>
      define((saga) =>
        saga.transaction('pay', {
          async run(tx) {
            await wait();
            await tx.query('insert into payments values ($1)', [who]);
          },
        }),
      );
    const { db, old, takeOver } = await begin(pay('old', slow.pass));
    await db.query('create table payments (who text)');
    await slow.reached;
    const second = gate();
    const { handle } = await takeOver(pay('new', second.pass));
    await second.reached;
    slow.open();
    await expect.poll(() => old.stats().dropped).toBe(1);
    second.open();
    await handle.result();
    expect((await db.query('select who from payments')).rows).toEqual([{ who: 'new' }]);
  });

  test('a takeover that is still uncommitted already holds off the old owner', async () => {
    const slow = gate();
    const { log, step } = recorder();
    const { db, old } = await begin(
      define(async (saga) => {
        await saga.step('a', { run: slow.pass });
        await saga.step('b', step('b'));
      }),
    );
    await slow.reached;
    await db.transaction(async (tx) => {
      await tx.query('update trysail.sagas set token = gen_random_uuid()');
      const { commits } = old.stats();
      slow.open();
      await expect.poll(() => old.stats().commits).toBeGreaterThan(commits + 1);
    });
    await expect.poll(() => old.stats().dropped).toBe(1);
    expect(log).toEqual([]);
  });

  test('a checkpoint that arrives late cannot overwrite a newer one', async () => {
    const slow = gate();
    const { db } = await begin(define((saga) => saga.step('a', { run: slow.pass })));
    await slow.reached;
    type Row = { id: string; token: string; revision: number };
    const { rows } = await db.query<Row>('select id, token, revision from trysail.sagas');
    const progress = {
      entries: [],
      cause: undefined,
      signalsRead: 0,
      suspension: { status: 'completed' as const },
    };
    expect(await saveCheckpoints(db, [{ ...(rows[0] as Row), progress }], 1000, 0)).toEqual([
      'busy',
    ]);
    expect((await countSagas(db)).byStatus.running).toBe(1);
  });

  test('a step that outlives its lease keeps it, and is aborted if it is taken all the same', async () => {
    const slow = gate();
    let signal: AbortSignal | undefined;
    const definition = define((saga) =>
      saga.step('a', { run: (call) => ((signal = call.signal), slow.pass()) }),
    );
    const db = await postgres.open();
    await (await startWorker(db, [definition], { lease: 200 })).start(definition, { id: 'one' });
    const renewed =
      "select from trysail.sagas where lease_until > created_at + interval '600ms' and token = nonce";
    await expect.poll(async () => (await db.query(renewed)).rowCount).toBe(1);
    expect(signal?.aborted).toBe(false);
    await db.query('update trysail.sagas set token = gen_random_uuid(), wake_at = null');
    await expect.poll(() => signal?.reason).toMatchObject({ code: 'LEASE_LOST' });
  });

  test('no step begins on a checkpoint whose answer took longer than the lease', async () => {
    const { log, step } = recorder();
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    onTestFinished(() => proxy.stop());
    const definition = define(async (saga) => {
      await saga.step('a', { run: () => proxy.delay(400) });
      await saga.step('b', step('b'));
    });
    const sagas = await startWorker(await postgres.open({ url: proxy.url }), [definition], {
      lease: 400,
    });
    const handle = await sagas.start(definition, { id: 'one' });
    await expect.poll(() => sagas.stats().checkpoints).toBeGreaterThan(2);
    expect(log).toEqual([]);
    proxy.heal();
    await handle.result();
    expect(log).toEqual(['b']);
  });

  test('a race has the same winner on replay, though the loser has since finished', async () => {
    const slow = gate();
    const last = gate();
    const body = (end: () => unknown) => async (saga: Saga) => {
      const winner = await Promise.race([
        saga.step('slow', { run: () => slow.pass().then(() => 'slow') }),
        saga.step('quick', { run: () => 'quick' }),
      ]);
      await saga.step(`after ${winner}`, { run: end });
      return winner;
    };
    const { old, takeOver } = await begin(define(body(last.pass)));
    await last.reached;
    slow.open();
    await expect.poll(async () => (await old.get('one'))?.steps[0]?.status).toBe('done');
    expect(await (await takeOver(define(body(() => 1)))).handle.result()).toBe('quick');
  });

  test('a failure is checkpointed: a replay takes the same branch without asking again', async () => {
    const { log, step } = recorder();
    const last = gate();
    const body = (first: () => string, end: () => unknown) => async (saga: Saga) => {
      const how = await saga.step('a', step('a', first)).catch((error) => error.cause.code);
      await saga.step('b', { run: end });
      return how;
    };
    const { takeOver } = await begin(
      define(body(fail(new Refusal('No.', { code: 'NO' })), last.pass)),
    );
    await last.reached;
    expect(
      await (
        await takeOver(
          define(
            body(
              () => 'yes',
              () => 1,
            ),
          ),
        )
      ).handle.result(),
    ).toBe('NO');
    expect(log).toEqual(['a']);
  });

  test.each([
    ['adds a step', ['a', 'new', 'b', 'c']],
    ['removes a step', ['a', 'c']],
    ['reorders steps', ['b', 'a', 'c']],
    ['returns early', ['a']],
  ])(
    'a deploy that %s makes it stuck, and the old code can still finish it',
    async (_, changed) => {
      const { log, step } = recorder();
      const last = gate();
      const inOrder = (names: string[], end?: () => Promise<void>) =>
        define(async (saga) => {
          for (const name of names)
            await saga.step(name, step(name, name === 'c' ? end : undefined));
        });
      const { db, takeOver } = await begin(inOrder(['a', 'b', 'c'], last.pass));
      await last.reached;
      const { handle, heir } = await takeOver(inOrder(changed));
      await expect(handle.result()).rejects.toMatchObject({ cause: { code: 'HISTORY_MISMATCH' } });
      expect((await heir.get('one'))?.steps.map(({ name }) => name)).toEqual(['a', 'b', 'c']);
      await heir.stop();
      const restored = await startWorker(db, [inOrder(['a', 'b', 'c'])]);
      await retrySaga(db, 'one');
      await untilStatus(restored, 'one', 'completed');
      expect(log).toEqual(['a', 'b', 'c', 'c']);
    },
  );

  test('the database restarts during recovery, and the result of the step in hand is kept', async () => {
    const { log, step } = recorder();
    const [first, second] = [gate(), gate()];
    const charge = (run: () => Promise<void>) =>
      define((saga) => saga.step('charge', step('charge', run)));
    const { takeOver } = await begin(charge(first.pass));
    await first.reached;
    const { handle } = await takeOver(charge(second.pass));
    await second.reached;
    await postgres.server.kill();
    second.open();
    await postgres.server.start();
    await handle.result();
    expect(log).toEqual(['charge', 'charge']);
  });

  test.each([undefined, '200ms' as const])(
    'a transaction step whose COMMIT goes unanswered happens once (lands after %s)',
    async (deliverAfter) => {
      const url = await postgres.createDatabase();
      const proxy = await startFaultProxy({ target: url });
      onTestFinished(() => proxy.stop());
      const db = await postgres.open({ url: proxy.url, logger: quiet });
      await db.query('create table payments (amount integer)');
      const definition = define((saga) =>
        saga.transaction('pay', {
          async run(tx, call) {
            await tx.query('insert into payments values (70)');
            if (call.attempt === 1) proxy.loseReply({ to: /commit\0/i, deliverAfter });
          },
        }),
      );
      const sagas = await startWorker(db, [definition]);
      await (await sagas.start(definition, { id: 'one' })).result();
      const open =
        "select from pg_stat_activity where datname = current_database() and state like 'idle in%'";
      await expect.poll(async () => (await db.query(open)).rowCount).toBe(0);
      expect(proxy.stats().repliesLost).toBe(1);
      expect((await db.query('select amount from payments')).rows).toEqual([{ amount: 70 }]);
    },
  );
});
