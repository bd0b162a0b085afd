import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Express } from 'express';
import { Refusal } from 'trysail';
import type { Database, Transaction } from 'trysail/database';
import { z } from 'zod';
import { serve } from './step-service.js';

// The three services share an engine so that the demo starts quickly, but no table and no transaction.
export const TABLES = `
  create table shelf (units integer not null);
  create table reservations (id serial primary key, quantity integer not null);
  create table cards (customer text primary key, balance integer not null);
  create table charges (id serial primary key, customer text not null, amount integer not null);
  create table parcels (id serial primary key, address text not null, quantity integer not null);
`;

const TOTALS = `
  select (select units from shelf) as "onShelf",
         (select coalesce(sum(quantity), 0)::integer from reservations) as reserved,
         (select coalesce(sum(quantity), 0)::integer from parcels) as shipped,
         (select sum(balance)::integer from cards) as "onCards",
         (select coalesce(sum(amount), 0)::integer from charges) as charged
`;

export type Totals = Record<'onShelf' | 'reserved' | 'shipped' | 'onCards' | 'charged', number>;

async function insert(tx: Transaction, sql: string, values: unknown[]): Promise<{ id: number }> {
  return (await tx.query<{ id: number }>(`${sql} returning id`, values)).rows[0] as { id: number };
}

export const stockService = (db: Database): Express =>
  serve(db, {
    path: '/reservations',
    body: z.object({ quantity: z.int().positive() }),
    async create(tx, { quantity }) {
      const taken = await tx.query('update shelf set units = units - $1 where units >= $1', [
        quantity,
      ]);
      if (taken.rowCount === 0) throw new Refusal('Out of stock.');
      return insert(tx, 'insert into reservations (quantity) values ($1)', [quantity]);
    },
    remove: (tx, id) =>
      tx.query(
        `with gone as (delete from reservations where id = $1 returning quantity)
         update shelf set units = units + quantity from gone`,
        [id],
      ),
  });

export const paymentsService = (db: Database): Express =>
  serve(db, {
    path: '/charges',
    body: z.object({ customer: z.string(), amount: z.int().positive() }),
    async create(tx, { customer, amount }) {
      const taken = await tx.query(
        'update cards set balance = balance - $2 where customer = $1 and balance >= $2',
        [customer, amount],
      );
      if (taken.rowCount === 0) throw new Refusal('The card was declined.');
      return insert(tx, 'insert into charges (customer, amount) values ($1, $2)', [
        customer,
        amount,
      ]);
    },
    remove: (tx, id) =>
      tx.query(
        `with gone as (delete from charges where id = $1 returning customer, amount)
         update cards set balance = balance + amount from gone where cards.customer = gone.customer`,
        [id],
      ),
  });

export const shippingService = (db: Database): Express =>
  serve(db, {
    path: '/parcels',
    body: z.object({ address: z.string().min(1), quantity: z.int().positive() }),
    create: (tx, { address, quantity }) =>
      insert(tx, 'insert into parcels (address, quantity) values ($1, $2)', [address, quantity]),
    remove: (tx, id) => tx.query('delete from parcels where id = $1', [id]),
  });

export async function totalsOf(db: Database): Promise<Totals> {
  return (await db.query<Totals>(TOTALS)).rows[0] as Totals;
}

async function listen() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** Takes a port for each service first, so that a coordinator can start up while the shop opens. */
export async function createShop() {
  const [stock, payments, shipping] = await Promise.all([listen(), listen(), listen()]);
  return {
    urls: { STOCK_URL: stock.url, PAYMENTS_URL: payments.url, SHIPPING_URL: shipping.url },

    /** Begins to serve, with this much stock and these balances by customer. */
    async open(db: Database, units: number, cards: Record<string, number>): Promise<void> {
      await db.query(TABLES);
      await db.query('insert into shelf values ($1)', [units]);
      await db.query('insert into cards select * from unnest($1::text[], $2::integer[])', [
        Object.keys(cards),
        Object.values(cards),
      ]);
      stock.server.on('request', stockService(db));
      payments.server.on('request', paymentsService(db));
      shipping.server.on('request', shippingService(db));
    },

    close(): void {
      for (const { server } of [stock, payments, shipping]) server.close().closeAllConnections();
    },
  };
}
