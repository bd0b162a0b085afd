// The bank example's consumer. Instance 1 commits each event alone, and the others commit batches.
import { setTimeout as pause } from 'node:timers/promises';
import { statement, type Transaction } from 'trysail/database';
import { natsBroker } from 'trysail/nats';
import { startLedger } from '../../examples/bank/ledger.js';
import {
  announce,
  INSTANCE,
  LEASE,
  NATS_URL,
  openOwnDatabase,
  persistently,
  RETENTION,
} from './process.js';

const FAILURE_RATE = 0.0005;
/** So many handlers wait for over half of `handlerTimeout`, with other events held behind them. */
const SLOW_RATE = 0.0002;

const POST = statement(`
  update bank_demo_account set balance = balance + $2::integer, history = history || (balance + $2)
  where book = 'trysail' and id = $1::text`);

const queueing =
  (sign: number) =>
  (event: { key: string; data: { amount: number } }, tx: Transaction): void =>
    tx.queue(POST, [event.key, sign * event.data.amount]);

const db = await openOwnDatabase();
const broker = await persistently(() =>
  natsBroker({ servers: NATS_URL, timeout: '2s', retention: RETENTION }),
);
await persistently(() =>
  startLedger(db, broker, {
    ...(INSTANCE === '1'
      ? { prefetch: 24, concurrency: 2 }
      : { batch: 200, handlers: { deposited: queueing(1), withdrawn: queueing(-1) } }),
    handlerTimeout: 2 * LEASE,
    backoff: { initial: 20, max: LEASE },
    async intercept(_event, run) {
      await run();
      if (Math.random() < SLOW_RATE) await pause(1.2 * LEASE);
      if (Math.random() < FAILURE_RATE) throw new Error('A planned failure, after the write.');
    },
  }),
);
announce();
