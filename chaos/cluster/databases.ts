import { openDatabase } from 'trysail/database';
import { consumerSchema, outboxSchema } from 'trysail/events';
import { idempotencySchema } from 'trysail/fastify';
import { barrierSchema, sagasSchema } from 'trysail/sagas';
import { CREATE_TABLE } from '../../examples/bank/accounts.js';
import { TABLES } from '../../examples/checkout/shop.js';
import { queryOnce, type TestPostgres } from '../../test/support/postgres.js';
import type { FinalState } from '../checker/history.js';
import type { Role } from './bundle.js';

/** The URL of each service's own database, with no proxy in between. */
export type Databases = Record<Role, string>;

export const ACCOUNTS = 1200;
export const WALLETS = 40;
export const OPENING_BALANCE = 100;

const SET_UP = {
  teller: {
    schemas: [outboxSchema, idempotencySchema],
    sql: `
      create table wallets (id integer primary key, balance integer not null);
      insert into wallets select generate_series(0, ${WALLETS - 1}), ${OPENING_BALANCE};
      create table receipts (receipt serial, id integer not null, "left" integer not null)`,
  },
  ledger: {
    schemas: [consumerSchema],
    sql: `
      ${CREATE_TABLE} with (fillfactor = 20);
      insert into bank_demo_account select 'trysail', 'a' || generate_series(0, ${ACCOUNTS - 1})`,
  },
  coordinator: {
    schemas: [sagasSchema],
    sql: `
      create table awards (id integer not null, effect text not null);
      -- Keeps each ending for the checker when retention prunes the saga.
      create table pruned_sagas (id text not null, status text not null);
      create function keep_ending() returns trigger language plpgsql
        as 'begin insert into pruned_sagas values (old.id, old.status); return null; end';
      create trigger keep_ending after delete on trysail.sagas
        for each row execute function keep_ending()`,
  },
  shop: {
    schemas: [barrierSchema],
    sql: `
      ${TABLES}
      insert into shelf values (2e9);
      insert into cards values ('rich', 2e9), ('broke', 0)`,
  },
};

export async function createDatabases(postgres: TestPostgres): Promise<Databases> {
  const urls: Record<string, string> = {};
  for (const [role, { schemas, sql }] of Object.entries(SET_UP)) {
    const db = await openDatabase((urls[role] = await postgres.createDatabase()));
    for (const schema of schemas) await db.ensure(schema);
    await db.query(sql);
    await db.close();
  }
  return urls as Databases;
}

// An order's quantity is its number, which is how the example's own rows are traced back to it.
const SHOP_EFFECTS = `
  select quantity as id, 'reserved' as effect from reservations
  union all select amount / 20, 'charged' from charges
  union all select quantity, 'shipped' from parcels`;

const STATUSES = 'select id, status from trysail.sagas union all select * from pruned_sagas';

/** Reads what the run left behind, through `pg` alone. */
export async function readFinalState(urls: Databases): Promise<FinalState> {
  type Effect = FinalState['sagaEffects'][number];
  const pairs = async <Value>(url: string, sql: string): Promise<Record<string, Value>> =>
    Object.fromEntries((await queryOnce(url, sql)).map((row) => Object.values(row)));
  return {
    ledger: await pairs(urls.ledger, 'select id, history from bank_demo_account'),
    receipts: await queryOnce(urls.teller, 'select * from receipts'),
    wallets: Object.values(await pairs<number>(urls.teller, 'select id, balance from wallets')),
    sagaStatuses: await pairs(urls.coordinator, STATUSES),
    sagaEffects: [
      ...(await queryOnce<Effect>(urls.shop, SHOP_EFFECTS)),
      ...(await queryOnce<Effect>(urls.coordinator, 'select * from awards')),
    ],
  };
}
