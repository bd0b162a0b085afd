import { setTimeout as pause } from 'node:timers/promises';
import { Refusal } from 'trysail';
import type { Database } from 'trysail/database';
import { httpClients } from 'trysail/http';
import { defineSaga, startSagas } from 'trysail/sagas';
import { definePlaceOrder } from '../checkout/place-order.js';
import { createShop } from '../checkout/shop.js';
import { keepDoing, quiet } from './traffic.js';

/** A return that waits for its parcel. If its item is refused, it finds the carrier down. */
function defineReturnOrder(carrier: { isUp: boolean }) {
  return defineSaga(
    { name: 'return-order', version: 1 },
    async (saga, item: { sku: string; sealed: boolean }) => {
      await saga.step('book-pickup', {
        run: () => pause(350, { pickup: 'P-1042' }),
        async undo() {
          await pause(150);
          if (!carrier.isUp) throw new Error('The carrier answered 503: down for maintenance.');
        },
        undoRetryFor: '1s',
      });
      await saga.step('hold-refund', {
        run: () => pause(500, { amount: 40 }),
        undo: () => pause(300),
      });
      await saga.step('check-item', {
        async run() {
          await pause(400);
          if (!item.sealed) throw new Refusal('Opened items cannot be returned.');
        },
      });
      await saga.sleep('await-parcel', '2m');
    },
  );
}

/** The checkout demo's shop, with orders coming in and sagas in every state. */
export async function startOrders(db: Database) {
  const shop = await createShop();
  await shop.open(db, 1_000_000, { alice: 100_000_000, bob: 0 });
  const { STOCK_URL, PAYMENTS_URL, SHIPPING_URL } = shop.urls;
  const services = httpClients(
    {
      stock: { baseUrl: STOCK_URL },
      payments: { baseUrl: PAYMENTS_URL },
      shipping: { baseUrl: SHIPPING_URL },
    },
    { idempotencyKeys: true, retry: false, attemptTimeout: '500ms' },
  );
  const carrier = { isUp: false };
  const [placeOrder, returnOrder] = [definePlaceOrder(services), defineReturnOrder(carrier)];
  const sagas = await startSagas({ db, sagas: [placeOrder, returnOrder], logger: quiet });
  // The carrier is back once the return is stuck, so that a retry from the console succeeds.
  sagas.on('stuck', () => (carrier.isUp = true));

  await sagas.start(returnOrder, { id: 'return-1', input: { sku: 'kettle', sealed: false } });
  const stopTraffic = keepDoing(300, (turn) => {
    if (turn % 20 === 0)
      return sagas.start(returnOrder, {
        id: `return-${turn}`,
        input: { sku: 'lamp', sealed: true },
      });
    const input = {
      customer: turn % 7 === 0 ? 'bob' : 'alice',
      quantity: 1 + (turn % 3),
      address: '1 Quay Street',
    };
    return sagas.start(placeOrder, { id: `order-${turn}`, input });
  });
  return {
    payments: services.payments,
    async stop(): Promise<void> {
      await stopTraffic();
      await sagas.stop();
      await services.close();
      shop.close();
    },
  };
}
