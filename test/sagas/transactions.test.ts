import { Refusal } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import { barrier, defineSaga, payload, pruneBarriers, type Saga } from 'trysail/sagas';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, gate, inPgTransaction, startWorker } from './support.js';

const ACCOUNT =
  'create table account (balance integer check (balance >= 0)); insert into account values (100)';
const ADD = 'update account set balance = balance + $1';
const balanceOf = async (db: Database) =>
  (await db.query('select balance from account')).rows[0]?.balance;

const withdraw = (saga: Saga, name: string, amount: number) =>
  saga.transaction(name, {
    run: (tx) => tx.query(ADD, [-amount]).then(() => amount),
    undo: (tx, { result }) => tx.query(ADD, [result]),
  });

const overdraw = defineSaga({ name: 'overdraw', signals: { go: payload() } }, async (saga) => {
  await withdraw(saga, 'first', 70);
  await saga.sleep('pause', 1);
  await saga.waitFor('go');
  await withdraw(saga, 'second', 70);
});
const echo = defineSaga({ name: 'echo' }, async (_, input: string) => input);

function worksOn(open: () => Promise<Database>): void {
  test('a constraint violation is a refusal, and transaction steps are undone exactly once', async () => {
    const db = await open();
    await db.query(ACCOUNT);
    const sagas = await startWorker(db, [overdraw]);
    const handle = await db.transaction((tx) => sagas.start(overdraw, { id: 'one', tx }));
    await expect.poll(() => balanceOf(db)).toBe(30);
    await handle.signal('go');
    await expect(handle.result()).rejects.toMatchObject({
      step: 'second',
      cause: { code: '23514' },
    });
    expect(await balanceOf(db)).toBe(100);
  });

  test("a saga started in the caller's transaction shares its fate", async () => {
    const db = await open();
    const sagas = await startWorker(db, [echo]);
    const kept = await db.transaction((tx) =>
      sagas.start(echo, { id: 'kept', input: 'hello', tx }),
    );
    expect(await kept.result()).toBe('hello');
    const dropped = db.transaction(async (tx) => {
      throw await sagas.start(echo, { id: 'dropped', input: 'hello', tx });
    });
    await expect((await dropped.catch((handle) => handle)).result()).rejects.toMatchObject({
      code: 'SAGA_NOT_FOUND',
    });
  });

  test('behind a barrier, a duplicate, an early undo and a late action are all harmless', async () => {
    const db = await open();
    await db.query(ACCOUNT);
    const run = (key: string) =>
      db.transaction((tx) =>
        barrier(tx, { run: key }, () => tx.query(ADD, [-10]).then(() => ({ taken: 10 }))),
      );
    const undo = (key: string) =>
      db.transaction((tx) =>
        barrier(tx, { undo: key }, ({ taken }: { taken: number }) => tx.query(ADD, [taken])),
      );

    expect([await run('a'), await run('a'), await balanceOf(db)]).toEqual([
      { taken: 10 },
      { taken: 10 },
      90,
    ]);
    expect([await undo('a'), await undo('a'), await undo('b'), await balanceOf(db)]).toEqual([
      true,
      false,
      false,
      100,
    ]);
    for (const key of ['a', 'b'])
      await expect(run(key)).rejects.toMatchObject({ code: 'STEP_UNDONE' });

    const races = Array.from({ length: 40 }, (_, key) =>
      [run, undo, run, undo].slice(key % 2).map((send) => send(`${key}`)),
    );
    await Promise.allSettled(races.flat());
    expect(await balanceOf(db)).toBe(100);
    expect(await pruneBarriers(db, { olderThan: '1h' })).toBe(0);
    expect(await pruneBarriers(db, { olderThan: 0 })).toBe(42);
  });

  test('does not prune a barrier key that is still being retried', async () => {
    const db = await open();
    let runs = 0;
    const run = () => db.transaction((tx) => barrier(tx, { run: 'slow' }, () => ++runs));
    await run();
    await db.query("update trysail.barriers set updated_at = now() - interval '2 hours'");
    await run();
    expect(await pruneBarriers(db, { olderThan: '1h' })).toBe(0);
    expect(await run()).toBe(1);
  });
}

describe('sagas on the embedded engine', () => {
  worksOn(async () => {
    const db = await openDatabase({ memory: true });
    onTestFinished(() => db.close());
    return db;
  });

  test('a start that forgets its tx is refused, and does not hang', async () => {
    const db = await openDatabase({ memory: true });
    onTestFinished(() => db.close());
    const sagas = await startWorker(db, [echo]);
    const forgetful = db.transaction(() => sagas.start(echo, { id: 'one', input: 'hello' }));
    await expect(forgetful).rejects.toMatchObject({ code: 'EMBEDDED_REENTRY' });
  });
});

describeWith('postgres', 'sagas and transactions on PostgreSQL', () => {
  const postgres = usePostgres();
  worksOn(() => postgres.open());

  test('result() waits for an open transaction, which holds up no other saga', async () => {
    const url = await postgres.createDatabase();
    const sagas = await startWorker(await postgres.open({ url }), [echo]);
    const results = await inPgTransaction(url, async (tx) => {
      const held = await sagas.start(echo, { id: 'held', input: 'first', tx });
      const waiting = [
        held.result(),
        sagas.start(echo, { id: 'held', input: 'first' }).then((same) => same.result()),
      ];
      expect(await (await sagas.start(echo, { id: 'free', input: 'second' })).result()).toBe(
        'second',
      );
      return waiting;
    });
    expect(await Promise.all(results)).toEqual(['first', 'first']);
  });

  test('a transaction step that fails or times out leaves nothing, and its tx is dead', async () => {
    const db = await postgres.open();
    await db.query(ACCOUNT);
    const late = gate();
    let lateWrite: Promise<unknown> | undefined;
    const definition = defineSaga({ name: 'test' }, (saga) =>
      saga.transaction('pay', {
        timeout: '1s',
        async run(tx, call) {
          await tx.query(ADD, [-70]);
          if (call.attempt === 1) throw new Error('A hiccup.');
          if (call.attempt === 2) await (lateWrite = late.pass().then(() => tx.query(ADD, [-1])));
        },
      }),
    );
    await (await (await startWorker(db, [definition])).start(definition, { id: 'one' })).result();
    late.open();
    await expect(lateWrite).rejects.toThrow();
    expect(await balanceOf(db)).toBe(30);
  });

  test('an undo that overtakes its slow action leaves nothing behind', async () => {
    const db = await postgres.open();
    await db.query(ACCOUNT);
    const network = gate();
    let request: Promise<unknown> | undefined;
    const definition = defineSaga({ name: 'test' }, (saga) =>
      saga.step('charge', {
        timeout: 50,
        attempts: 1,
        run: (call) =>
          (request = network
            .pass()
            .then(() =>
              db.transaction((tx) =>
                barrier(tx, { run: call.idempotencyKey }, () => tx.query(ADD, [-70])),
              ),
            )),
        undo: (call) =>
          db.transaction((tx) => barrier(tx, { undo: call.runKey }, () => tx.query(ADD, [70]))),
      }),
    );
    const handle = await (await startWorker(db, [definition])).start(definition, { id: 'one' });
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    network.open();
    await expect(request).rejects.toBeInstanceOf(Refusal);
    expect(await balanceOf(db)).toBe(100);
  });

  test('a barrier whose action throws keeps nothing, even if the caller commits', async () => {
    const db = await postgres.open();
    await db.query(ACCOUNT);
    await db.transaction(async (tx) => {
      const halfway = () => tx.query(ADD, [-70]).then(fail(new Refusal('No.')));
      await expect(barrier(tx, { run: 'a' }, halfway)).rejects.toThrow('No.');
      await expect(barrier(tx, { run: 'a' }, () => tx.query(ADD, [-101]))).rejects.toThrow('check');
    });
    expect(await balanceOf(db)).toBe(100);
    expect(await db.transaction((tx) => barrier(tx, { run: 'a' }, () => 'ran'))).toBe('ran');
    await expect(barrier(db as never, { run: 'b' }, () => 1)).rejects.toMatchObject({
      code: 'NOT_A_TRANSACTION',
    });
  });
});
