import { openDatabase, statement } from 'trysail/database';
import { type Consumer, type Handlers, startConsumer } from 'trysail/events';
import { natsBroker } from 'trysail/nats';
import { accounts, type Running, type Setup, UPDATE } from './work.js';

const update = statement(UPDATE);

export const MODES = {
  default: { deposited: (event, tx) => tx.query(UPDATE, [event.key, event.data.amount]) },
  'batch: 250, tx.query': {
    deposited: (event, tx) => tx.query(update, [event.key, event.data.amount]),
  },
  'batch: 250, tx.queue': {
    deposited: (event, tx) => tx.queue(update, [event.key, event.data.amount]),
  },
} satisfies Record<string, Handlers<typeof accounts>>;

export type Mode = keyof typeof MODES;

export async function startTrysail(
  setup: Setup,
  mode: Mode,
): Promise<Running & { consumer: Consumer }> {
  const db = await openDatabase(setup.database);
  const broker = await natsBroker({ servers: setup.nats });
  const consumer = await startConsumer({
    db,
    broker,
    stream: accounts,
    group: setup.group,
    handlers: MODES[mode],
    batch: mode === 'default' ? undefined : 250,
  });
  return {
    consumer,
    count: () => consumer.stats().handled,
    async stop() {
      await consumer.stop();
      await broker.close();
      await db.close();
    },
  };
}
