import { openDatabase, type Transaction } from '../../src/database/index.js';
import { type TwoPhaseOptions, twoPhaseCommit } from '../../src/two-phase/index.js';

/** The decision database, and two banks. */
export interface Urls {
  log: string;
  east: string;
  west: string;
}

export type BankOptions = Partial<Omit<TwoPhaseOptions, 'db' | 'participants'>>;

export const CREATE_ACCOUNTS = `
  create table account (id int primary key, balance int not null);
  insert into account select generate_series(1, 10), 100;
  create table transfer (id text unique deferrable initially deferred)`;

export async function openBank(urls: Urls, options: BankOptions = {}) {
  const open = (url: string) => openDatabase(url, { logger: options.logger, maxConnections: 4 });
  const [db, east, west] = await Promise.all([open(urls.log), open(urls.east), open(urls.west)]);
  const coordinator = await twoPhaseCommit({ db, participants: { east, west }, ...options });
  async function close(): Promise<void> {
    await coordinator.stop();
    await Promise.all([db, east, west].map((each) => each.close()));
  }
  return { coordinator, db, east, west, close };
}

/** Moves 10 from east to west, and records the transfer on both sides. */
export const transfer =
  (account = 1) =>
  async ({ east, west }: Record<'east' | 'west', Transaction>, id: string): Promise<string> => {
    await east.query('update account set balance = balance - 10 where id = $1', [account]);
    await west.query('update account set balance = balance + 10 where id = $1', [account]);
    for (const tx of [east, west]) tx.queue('insert into transfer values ($1)', [id]);
    return id;
  };
