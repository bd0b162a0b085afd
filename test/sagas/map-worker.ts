import { Refusal } from 'trysail';
import { openDatabase } from 'trysail/database';
import { barrier, barrierSchema, defineSaga, startSagas } from 'trysail/sagas';

// Books and pays for 500 seats, of which the last is refused. It hangs at HANG_AT, after the effect.
const { DATABASE_URL, HANG_AT } = process.env;
const db = await openDatabase(DATABASE_URL);
await db.ensure(barrierSchema);

const WRITE = 'insert into ledger (what, seat) values ($1, $2)';

async function serve(what: string, seat: number, key: { run: string } | { undo: string }) {
  await db.transaction((tx) =>
    barrier(tx, key as { run: string }, () => tx.query(WRITE, [what, seat])),
  );
  if (`${what} ${seat}` !== HANG_AT) return;
  process.send?.('hanging');
  await new Promise(() => {});
}

const seats = defineSaga({ name: 'seats' }, async (saga) => {
  await saga.step('open', {
    run: (call) => serve('open', -1, { run: call.runKey }),
    undo: (call) => serve('close', -1, { undo: call.runKey }),
  });
  await saga.map('seats', Array(500).keys(), { concurrency: 8 }, async (branch, seat) => {
    await branch.transaction('book', {
      run: (tx) => tx.query(WRITE, ['book', seat]),
      undo: (tx) => tx.query(WRITE, ['free', seat]),
    });
    await branch.step('pay', {
      run(call) {
        if (seat === 499) throw new Refusal('Sold out.');
        return serve('pay', seat, { run: call.runKey });
      },
      undo: (call) => serve('refund', seat, { undo: call.runKey }),
    });
  });
});

const sagas = await startSagas({ db, sagas: [seats] });
await sagas.start(seats, { id: 'one' });
