import type { AddressInfo } from 'node:net';
import express from 'express';
import { openDatabase } from 'trysail/database';
import { httpClients } from 'trysail/http';
import { SagaError, startSagas } from 'trysail/sagas';
import { definePlaceOrder } from './place-order.js';

const {
  DATABASE_URL,
  DATA_DIRECTORY = '',
  STOCK_URL = '',
  PAYMENTS_URL = '',
  SHIPPING_URL = '',
} = process.env;

const services = httpClients(
  {
    stock: { baseUrl: STOCK_URL },
    payments: { baseUrl: PAYMENTS_URL },
    shipping: { baseUrl: SHIPPING_URL },
  },
  // The saga does the retrying, and does it durably.
  { idempotencyKeys: true, retry: false },
);
const placeOrder = definePlaceOrder(services);
const db = await openDatabase(DATABASE_URL ?? { directory: DATA_DIRECTORY });
// A short lease keeps the demo short. The default is 10 seconds.
const sagas = await startSagas({ db, sagas: [placeOrder], lease: '2s' });

const app = express().use(express.json());

// The order's id is the saga's, so a customer who got no answer can simply ask again.
app.put('/orders/:id', async (request, response) => {
  const order = await sagas.start(placeOrder, { id: request.params.id, input: request.body });
  try {
    response.json(await order.result());
  } catch (error) {
    if (!(error instanceof SagaError) || error.code !== 'SAGA_COMPENSATED') throw error;
    response.status(422).json({ detail: error.message });
  }
});

app.get('/orders/:id', async (request, response) => {
  const saga = await sagas.get(request.params.id);
  response.status(saga ? 200 : 404).json(saga);
});

const server = app.listen(0, '127.0.0.1', () => {
  console.log(`Taking orders at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
