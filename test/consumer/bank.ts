import { z } from 'zod';
import type { Database, Transaction } from '../../src/database/index.js';
import { defineStream, type EventOf, payload } from '../../src/events/index.js';

const Amount = z.object({ amount: z.number() });

export const accounts = defineStream('accounts', {
  deposited: Amount,
  withdrawn: Amount,
  noted: payload<unknown>(),
});

export type AccountEvent = EventOf<typeof accounts, 'deposited' | 'withdrawn'>;

/** `entry` has no unique key, so an event that is applied twice shows. */
export async function createTables(db: Database): Promise<void> {
  await db.query(`
    create table entry (
      n bigint generated always as identity, key text, sequence integer, amount integer
    )`);
}

export const INSERT = 'insert into entry (key, sequence, amount) values ($1, $2, $3)';

export const valuesOf = ({ key, sequence, type, data }: AccountEvent): unknown[] => [
  key,
  sequence,
  type === 'deposited' ? data.amount : -data.amount,
];

export const record: (event: AccountEvent, tx: Transaction) => unknown = (event, tx) =>
  tx.query(INSERT, valuesOf(event));

/** Each key's amounts, in the order that they were applied. */
export async function applied(db: Database): Promise<Record<string, number[]>> {
  const { rows } = await db.query<{ key: string; amounts: number[] }>(
    'select key, array_agg(amount order by n) as amounts from entry group by key',
  );
  return Object.fromEntries(rows.map(({ key, amounts }) => [key, amounts]));
}
