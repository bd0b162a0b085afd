import { Hono } from 'hono';
import type { Database } from 'trysail/database';
import { defineStream, payload, postgresBroker, startConsumer, startRelay } from 'trysail/events';
import { idempotency, transactionOf } from 'trysail/hono';
import type { EnvironmentOptions } from '../../src/core/environment.js';

const orders = defineStream('orders', { placed: payload<number>() });

interface EventsOptions extends EnvironmentOptions {
  /** How many events to publish, each with a key of its own. */
  backlog: number;
  handlerTimeout?: '5m';
  handle: () => Promise<unknown>;
}

/** A broker, a relay and two consumers, with default settings and on one database. */
export async function startEvents(
  db: Database,
  { backlog, handle, handlerTimeout, ...environment }: EventsOptions,
) {
  const broker = postgresBroker(db, environment);
  const relay = await startRelay({ db, broker, ...environment });
  const handlers = { placed: () => handle().then(() => {}) };
  const consumers = await Promise.all(
    ['billing', 'shipping'].map((group) =>
      startConsumer({
        db,
        broker,
        stream: orders,
        group,
        handlers,
        handlerTimeout,
        ...environment,
      }),
    ),
  );
  const events = Array.from(
    { length: backlog },
    (_, data) => ({ key: `order-${data}`, type: 'placed', data }) as const,
  );
  await db.transaction((tx) => orders.publishMany(tx, events));
  return { broker, relay, consumers };
}

interface KeyedOptions extends EnvironmentOptions {
  transaction: boolean;
  lease?: number;
}

/** Returns the function that sends a keyed request to `handle`, and gives the status of its answer. */
export function keyedRoute(db: Database, options: KeyedOptions, handle: () => Promise<unknown>) {
  const app = new Hono().use(idempotency({ scope: () => 'alice', store: db, ...options }));
  app.post('/', async (context) => {
    if (options.transaction) await transactionOf(context).query('select');
    await handle();
    return context.text('Done.', 201);
  });
  return async (key: string): Promise<number> =>
    (await app.request('/', { method: 'POST', headers: { 'idempotency-key': key } })).status;
}
