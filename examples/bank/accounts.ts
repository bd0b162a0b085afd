import type { Queryable } from 'trysail/database';
import { defineStream, payload } from 'trysail/events';

export interface Amount {
  amount: number;
}

export const accounts = defineStream(process.env.BANK_STREAM ?? 'bank', {
  deposited: payload<Amount>(),
  withdrawn: payload<Amount>(),
});

/** Each book is one consumer's view of the accounts. `history` is every balance that it has had. */
export const CREATE_TABLE = `
  create table if not exists bank_demo_account (
    book text,
    id text,
    balance integer not null default 0,
    history integer[] not null default '{}',
    primary key (book, id)
  )`;

const POST = `
  update bank_demo_account set balance = balance + $3, history = history || (balance + $3)
  where book = $1 and id = $2`;

export async function post(
  db: Queryable,
  book: string,
  account: string,
  change: number,
): Promise<void> {
  await db.query(POST, [book, account, change]);
}
