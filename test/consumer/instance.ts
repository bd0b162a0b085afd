// One instance of the ledger, in a process that a test can freeze or kill.
import { openDatabase } from '../../src/database/index.js';
import { startConsumer } from '../../src/events/index.js';
import { accounts, record } from './bank.js';
import { openBroker } from './brokers.js';

/** What an instance does after its write for `alice` number 2. */
export type Fault = 'fail' | 'wait' | 'die' | 'read' | 'sleep';

export interface InstanceOptions {
  database: string;
  broker: string;
  prefix: string;
  fault?: Fault;
  batch?: number;
  prefetch?: number;
  handlerTimeout?: number;
  attempts?: number;
}

const { database, broker, prefix, fault, ...tuning }: InstanceOptions = JSON.parse(
  process.argv[2] ?? '',
);
const told = new Promise((resolve) => process.once('message', resolve));

const handler: typeof record = async (event, tx) => {
  await record(event, tx);
  if (event.key !== 'alice' || event.sequence !== 2) return;
  if (fault === 'fail' && event.attempt < 3) throw new Error('The handler failed.');
  if (fault === 'die') process.kill(process.pid, 'SIGKILL');
  if (fault === 'wait') {
    process.send?.('holding');
    await told;
  }
  if (fault === 'sleep') await tx.query('select pg_sleep(3600)');
  if (fault === 'read') {
    const large = tx.query("select repeat('x', 1000000) from generate_series(1, 100)");
    setImmediate(() => process.kill(process.pid, 'SIGSTOP'));
    await large;
  }
};

const ledger = await startConsumer({
  db: await openDatabase(database),
  broker: await openBroker(broker, prefix),
  stream: accounts,
  group: 'ledger',
  handlers: { deposited: handler, withdrawn: handler },
  handlerTimeout: 2000,
  backoff: { initial: 10 },
  pollInterval: 50,
  ...tuning,
});
ledger.on('failed', () => process.send?.('failed'));
ledger.on('blocked', () => process.send?.('blocked'));
process.on('message', (message) => {
  if (message === 'idle') void ledger.idle().then(() => process.send?.('idle'));
});
process.send?.('started');
