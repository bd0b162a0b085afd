// Prints the events a second that are published, relayed and handled on the embedded engine, in memory.
import assert from 'node:assert/strict';
import { openDatabase } from 'trysail/database';
import { postgresBroker, startConsumer, startRelay } from 'trysail/events';
import { drive } from '../harness.js';
import { SCALE } from '../size.js';
import { MODES } from './trysail.js';
import { accounts, accountsSql, DEPOSIT, keyOf, TOTAL } from './work.js';

const [KEYS, WARM_UP, EVENTS] = [1000 * SCALE, 500, 1500];
const db = await openDatabase({ memory: true });
await db.query(accountsSql(KEYS));
const broker = postgresBroker(db);
const relay = await startRelay({ db, broker });
const ledger = await startConsumer({
  db,
  broker,
  stream: accounts,
  group: 'ledger',
  handlers: MODES.default,
});

async function carry(events: number): Promise<number> {
  const start = performance.now();
  await drive(8, events, (index) =>
    db.transaction((tx) =>
      accounts.publish(tx, { key: keyOf(index % KEYS), type: 'deposited', data: DEPOSIT }),
    ),
  );
  await ledger.idle();
  return (events * 1000) / (performance.now() - start);
}

await carry(WARM_UP);
const rate = await carry(EVENTS);
assert.deepEqual((await db.query(TOTAL)).rows, [{ total: WARM_UP + EVENTS }]);
await Promise.all([ledger.stop(), relay.stop()]);
await broker.close();
await db.close();
console.log(rate);
