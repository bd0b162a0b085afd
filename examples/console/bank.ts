import { setTimeout as pause } from 'node:timers/promises';
import type { Database } from 'trysail/database';
import { postgresBroker, SkipEvent, startConsumer, startRelay } from 'trysail/events';
import { accounts, CREATE_TABLE } from '../bank/accounts.js';
import { startLedger } from '../bank/ledger.js';
import { keepDoing, quiet } from './traffic.js';

const HOLDERS = ['alice', 'bob', 'carol', 'dave', 'erin', 'frank'];
const OPEN_ACCOUNTS = `insert into bank_demo_account (book, id) select 'trysail', unnest($1::text[])`;
/** Too much for the ledger's integer column. */
const WINDFALL = 5_000_000_000;

/** The bank demo's ledger, with one account blocked, and a second group that mails statements. */
export async function startBank(db: Database) {
  await db.query(CREATE_TABLE);
  await db.query(OPEN_ACCOUNTS, [HOLDERS]);
  const broker = postgresBroker(db);
  const parts = [
    await startRelay({ db, broker }),
    await startLedger(db, broker, { attempts: 3, logger: quiet }),
    await startConsumer({
      db,
      broker,
      stream: accounts,
      group: 'statements',
      delivery: 'at-least-once',
      logger: quiet,
      handlers: {
        async deposited({ data }) {
          if (data.amount === WINDFALL)
            throw new SkipEvent('The amount does not fit on a statement.');
          await pause(400 * Math.random());
        },
      },
    }),
  ];
  const publish = (key: string, type: 'deposited' | 'withdrawn', amount: number) =>
    db.transaction((tx) => accounts.publish(tx, { key, type, data: { amount } }));

  await publish('carol', 'deposited', 70);
  await publish('carol', 'deposited', WINDFALL);
  const stopTraffic = keepDoing(400, (turn) => {
    const holder = HOLDERS[turn % HOLDERS.length] as string;
    return turn % 5 === 0
      ? publish(holder, 'withdrawn', 10)
      : publish(holder, 'deposited', 10 + (turn % 9) * 10);
  });
  return {
    async stop(): Promise<void> {
      await stopTraffic();
      await Promise.all(parts.map((part) => part.stop()));
      await broker.close();
    },
  };
}
