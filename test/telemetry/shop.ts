import { propagation, ROOT_CONTEXT, SpanKind } from '@opentelemetry/api';
import { Refusal } from 'trysail';
import type { Database } from 'trysail/database';
import { defineStream, payload, postgresBroker, startConsumer, startRelay } from 'trysail/events';
import { httpClient } from 'trysail/http';
import { defineSaga, startSagas } from 'trysail/sagas';
import { onTestFinished } from 'vitest';
import { quiet, serve, stopLater, type useSdk } from './support.js';

export const orders = defineStream('orders', { placed: payload<{ card: string }>() });

/**
 * A request publishes an order, whose consumer starts a saga, which calls a payments service.
 * The order `poison` fails in the consumer, and the saga of `stuck` can neither go on nor undo.
 */
export async function openShop(db: Database, sdk: ReturnType<typeof useSdk>) {
  const logger = quiet;
  const charges: unknown[] = [];
  const payments = httpClient({
    name: 'payments',
    baseUrl: await serve((request, response) => {
      charges.push(request.headers.traceparent);
      response.end();
    }),
  });
  onTestFinished(() => payments.close());

  const refuse = () => Promise.reject(new Refusal('The card is s3cret.'));
  const checkout = defineSaga({ name: 'checkout', version: 1 }, async (saga) => {
    await saga.step('reserve', { run: () => 1, undo: refuse, undoRetryFor: 1 });
    // It leaves the worker here, so the rest has only the stored context to go on.
    await saga.sleep('cool-off', 1);
    await saga.step('charge', {
      run: saga.id === 'stuck' ? refuse : async () => (await payments.post('/charges')).status,
    });
  });

  const broker = postgresBroker(db);
  onTestFinished(() => broker.close());
  const sagas = stopLater(await startSagas({ db, sagas: [checkout], logger }));
  const consumer = stopLater(
    await startConsumer({
      db,
      broker,
      stream: orders,
      group: 'checkout',
      attempts: 1,
      logger,
      handlers: {
        placed: ({ key }, tx) =>
          key === 'poison' ? refuse() : sagas.start(checkout, { id: key, tx }),
      },
    }),
  );
  const relay = stopLater(await startRelay({ db, broker, logger }));

  const place = (key: string) =>
    db.transaction((tx) => orders.publish(tx, { key, type: 'placed', data: { card: 's3cret' } }));
  // This is what OpenTelemetry's instrumentation of node:http does.
  const url = await serve((request, response) => {
    const parent = propagation.extract(ROOT_CONTEXT, request.headers);
    const options = { kind: SpanKind.SERVER };
    void sdk.tracer.startActiveSpan('POST /orders', options, parent, async (span) => {
      await place(request.url?.slice(1) ?? '');
      span.end();
      response.end();
    });
  });
  return { url, place, charges, parts: { payments, broker, sagas, consumer, relay } };
}
