import type { Database } from 'trysail/database';
import { type Broker, type Consumer, type ConsumerOptions, startConsumer } from 'trysail/events';
import { accounts, post } from './accounts.js';

/** The consumer to copy. Nothing in it deals with order, duplicates or other instances. */
export function startLedger(
  db: Database,
  broker: Broker,
  tuning: Partial<ConsumerOptions<typeof accounts>> = {},
): Promise<Consumer> {
  return startConsumer({
    db,
    broker,
    stream: accounts,
    group: 'ledger',
    handlers: {
      deposited: (event, tx) => post(tx, 'trysail', event.key, event.data.amount),
      withdrawn: (event, tx) => post(tx, 'trysail', event.key, -event.data.amount),
    },
    ...tuning,
  });
}
