import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { openDatabase } from 'trysail/database';
import type { SagaDetails, SagaStep } from 'trysail/sagas';
import { startFaultProxy } from 'trysail/testing';
import { startService } from '../support/service.js';
import { PRICE } from './place-order.js';
import { createShop, totalsOf } from './shop.js';

const [UNITS, MONEY, QUANTITY] = [10, 500, 2];

console.log('An order reserves stock, charges a card and books shipping, in three HTTP services.');
console.log(`The shop has ${UNITS} units at $${PRICE}, and its customers have $${MONEY}.`);

const directory = await mkdtemp(join(tmpdir(), 'trysail-checkout-'));

const shop = await createShop();
const paymentsLine = await startFaultProxy({ target: shop.urls.PAYMENTS_URL });
const startCoordinator = () =>
  startService(new URL('coordinator.ts', import.meta.url), {
    env: {
      ...shop.urls,
      PAYMENTS_URL: paymentsLine.url,
      DATA_DIRECTORY: directory,
      DATABASE_URL: undefined,
    },
  });
const starting = startCoordinator();
const db = await openDatabase({ memory: true });
await shop.open(db, UNITS, { funded: MONEY, empty: 0 });
let coordinator = await starting;
let sold = 0;

function order(id: string, customer: string): Promise<Response> {
  return fetch(`${coordinator.url}/orders/${id}`, {
    method: 'PUT',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ customer, quantity: QUANTITY, address: '1 Harbour Road' }),
  });
}

function describe({ kind, name, status, attempts }: SagaStep): string {
  const notes = [status === 'done' ? '' : status, attempts > 1 ? `${attempts} attempts` : ''].join(
    '',
  );
  return `${kind === 'undo' ? 'undo ' : ''}${name}${notes && ` (${notes})`}`;
}

/** Waits for the saga to end, prints its history, and checks the books against what was sold. */
async function audit(id: string, expected: 'completed' | 'compensated'): Promise<void> {
  const read = async () =>
    (await (await fetch(`${coordinator.url}/orders/${id}`)).json()) as SagaDetails;
  let saga = await read();
  for (
    const limit = Date.now() + 30_000;
    !saga.finishedAt && Date.now() < limit;
    saga = await read()
  ) {
    await pause(25);
  }
  const totals = await totalsOf(db);
  const { onShelf, reserved, shipped, onCards, charged } = totals;
  console.log(`   ${saga.steps.map(describe).join(' -> ')}: ${saga.status}`);
  console.log(
    `   stock ${onShelf} + ${reserved} sold = ${onShelf + reserved}, ${shipped} shipped;` +
      ` money $${onCards} + $${charged} charged = $${onCards + charged}`,
  );
  assert.equal(saga.status, expected);
  if (expected === 'completed') sold += QUANTITY;
  const takings = sold * PRICE;
  const right = {
    onShelf: UNITS - sold,
    reserved: sold,
    shipped: sold,
    onCards: MONEY - takings,
    charged: takings,
  };
  assert.deepEqual(totals, right);
}

try {
  console.log('\n1. All goes well.');
  await order('order-1', 'funded');
  await audit('order-1', 'completed');

  console.log('\n2. The card is declined, so the stock goes back on the shelf.');
  await order('order-2', 'empty');
  await audit('order-2', 'compensated');

  console.log('\n3. The card is charged but the reply is lost. The retry carries the same key.');
  paymentsLine.loseReply();
  await order('order-3', 'funded');
  await audit('order-3', 'completed');

  console.log('\n4. The card is charged, and the coordinator is killed before it hears so.');
  paymentsLine.loseReply({ hang: true });
  const unanswered = assert.rejects(order('order-4', 'funded'));
  while ((await totalsOf(db)).charged === sold * PRICE) await pause(10);
  await coordinator.stop('SIGKILL');
  await unanswered;
  const { charged, shipped } = await totalsOf(db);
  console.log(
    `   SIGKILL, with $${charged - shipped * PRICE} charged for nothing shipped. Restarting.`,
  );
  coordinator = await startCoordinator();
  await audit('order-4', 'completed');

  console.log('\nStock and money added up every time.');
} finally {
  await Promise.all([coordinator.stop(), paymentsLine.stop()]);
  shop.close();
  await Promise.all([db.close(), rm(directory, { recursive: true })]);
}
