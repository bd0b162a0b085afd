import { setTimeout as pause } from 'node:timers/promises';
import type { Database } from 'trysail/database';
import type { Broker, Delivery } from 'trysail/events';
import { accounts, post } from './accounts.js';

interface Tuning {
  prefetch: number;
  ackTimeout: number;
  retryAfter: number;
  intercept(run: () => Promise<unknown>): Promise<unknown>;
}

/** The usual consumer: apply each message, then acknowledge it, and give it back if that fails. */
export async function startNaive(
  db: Database,
  broker: Broker,
  tuning: Tuning,
): Promise<{ stop(): Promise<void> }> {
  let running = Promise.resolve();

  async function handle(delivery: Delivery): Promise<void> {
    const { type, partitionkey, data } = JSON.parse(Buffer.from(delivery.body).toString());
    if (type !== 'deposited' && type !== 'withdrawn') return delivery.ack();
    try {
      const change = type === 'deposited' ? data.amount : -data.amount;
      await tuning.intercept(() => post(db, 'naive', partitionkey, change));
      delivery.ack();
    } catch {
      await pause(tuning.retryAfter);
      delivery.release();
    }
  }

  const subscription = await broker.subscribe({
    stream: accounts.name,
    group: 'naive',
    prefetch: tuning.prefetch,
    ackTimeout: tuning.ackTimeout,
    onMessages(deliveries) {
      for (const delivery of deliveries) running = running.then(() => handle(delivery));
    },
  });
  return {
    async stop() {
      await running;
      await subscription.close();
    },
  };
}
