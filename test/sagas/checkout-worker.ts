import { openDatabase } from 'trysail/database';
import { httpClients } from 'trysail/http';
import { startSagas } from 'trysail/sagas';
import { definePlaceOrder } from '../../examples/checkout/place-order.js';

const { DATABASE_URL, LEASE, STOCK_URL = '', PAYMENTS_URL = '', SHIPPING_URL = '' } = process.env;

const services = httpClients(
  {
    stock: { baseUrl: STOCK_URL },
    payments: { baseUrl: PAYMENTS_URL },
    shipping: { baseUrl: SHIPPING_URL },
  },
  { idempotencyKeys: true, retry: false, circuitBreaker: false },
);
const db = await openDatabase(DATABASE_URL);
const sagas = await startSagas({
  db,
  sagas: [definePlaceOrder(services)],
  lease: Number(LEASE),
  concurrency: 15,
});
sagas.on('recovered', () => process.send?.('recovered'));
sagas.on('dropped', () => process.send?.('dropped'));
process.send?.('ready');
