// Usage: publish.js CONTENDER DATABASE_URL [COMMITS]

import assert from 'node:assert/strict';
import pg from 'pg';
import { openDatabase, statement } from 'trysail/database';
import { defineStream, outboxSchema, payload } from 'trysail/events';
import { drive } from '../harness.js';
import { padding, SCALE } from '../size.js';

const [contender, url, total = 12_000] = process.argv.slice(2);
const [CALLERS, WARM_UP, TOTAL, KEYS] = [8, Number(total) / 6, Number(total), 1000 * SCALE];
const data = { amount: 1, ...padding(2700) };
const UPDATE = statement('update account set balance = balance + 1 where id = $1::text');
const INSERT = statement('insert into outbox (key, type, data) values ($1, $2, $3)');
const accounts = defineStream('accounts', { deposited: payload<{ amount: number }>() });

const db = await openDatabase(url);
const pool = new pg.Pool({ connectionString: url });
await db.ensure(outboxSchema);
await db.query(`
  create table account as select n::text as id, 0 as balance from generate_series(0, ${KEYS - 1}) as n;
  alter table account add primary key (id);
  create table outbox (id bigserial primary key, key text, type text, data text)`);

const withTrysail = (key: string): Promise<unknown> =>
  db.transaction(async (tx) => {
    await tx.query(UPDATE, [key]);
    await accounts.publish(tx, { key, type: 'deposited', data });
  });

async function byHand(key: string): Promise<void> {
  const client = await pool.connect();
  await client.query('begin');
  await client.query({ ...UPDATE, values: [key] });
  if (contender !== 'No event') {
    await client.query({ ...INSERT, values: [key, 'deposited', JSON.stringify(data)] });
  }
  await client.query('commit');
  client.release();
}

const deposit = (index: number): Promise<unknown> =>
  (contender === 'Trysail' ? withTrysail : byHand)(String(index % KEYS));
await drive(CALLERS, WARM_UP, deposit);
const started = performance.now();
await drive(CALLERS, TOTAL, deposit);
const seconds = (performance.now() - started) / 1000;

const { rows } = await db.query(`
  select (select sum(balance) from account)::int as balance,
    ((select count(*) from outbox) + (select count(*) from trysail.outbox))::int as events`);
const all = WARM_UP + TOTAL;
assert.deepEqual(rows, [{ balance: all, events: contender === 'No event' ? 0 : all }]);
await Promise.all([db.close(), pool.end()]);
console.log(TOTAL / seconds);
