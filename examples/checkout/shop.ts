import { Refusal } from 'trysail';
import type { Database, Transaction } from 'trysail/database';
import { z } from 'zod';
import { type RunningService, serve } from './step-service.js';

// The three services share an engine so that the demo starts quickly, but no table and no transaction.
const TABLES = `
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

const startStock = (db: Database): Promise<RunningService> =>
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

const startPayments = (db: Database): Promise<RunningService> =>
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

const startShipping = (db: Database): Promise<RunningService> =>
  serve(db, {
    path: '/parcels',
    body: z.object({ address: z.string().min(1), quantity: z.int().positive() }),
    create: (tx, { address, quantity }) =>
      insert(tx, 'insert into parcels (address, quantity) values ($1, $2)', [address, quantity]),
    remove: (tx, id) => tx.query('delete from parcels where id = $1', [id]),
  });

/** Starts the three services, with this much stock and these balances by customer. */
export async function startShop(db: Database, units: number, cards: Record<string, number>) {
  await db.query(TABLES);
  await db.query('insert into shelf values ($1)', [units]);
  await db.query('insert into cards select * from unnest($1::text[], $2::integer[])', [
    Object.keys(cards),
    Object.values(cards),
  ]);
  const services = await Promise.all([startStock(db), startPayments(db), startShipping(db)]);
  const [stock, payments, shipping] = services;
  return {
    urls: { STOCK_URL: stock.url, PAYMENTS_URL: payments.url, SHIPPING_URL: shipping.url },
    totals: async () => (await db.query<Totals>(TOTALS)).rows[0] as Totals,
    close: () => services.forEach((service) => service.close()),
  };
}
