import { randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { type Clock, systemClock } from '../../src/core/clock.js';
import type { Logger } from '../../src/core/logger.js';
import type { Database } from '../../src/database/index.js';
import { writeEvent } from '../../src/events/envelope/write.js';
import {
  type Broker,
  type Consumer,
  type ConsumerEvents,
  type ConsumerOptions,
  startConsumer,
} from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { accounts, applied, createTables, record } from './bank.js';

export const LEDGER = { stream: 'accounts', group: 'ledger' };

/** 1, 2, … `length`. */
export const upTo = (length: number): number[] => Array.from({ length }, (_, index) => index + 1);

/** Writes events as a producer does, so that a test can choose what the broker gets, and when. */
export class Producer {
  private static time = Date.now();
  private readonly ids = new Map<string, string[]>();

  event(key: string, amount: unknown, type = 'deposited'): string {
    const ids = this.ids.get(key) ?? [];
    const previousId = ids.at(-1) ?? null;
    const id = randomUUID();
    this.ids.set(key, [...ids, id]);
    const time = new Date(++Producer.time).toISOString();
    const json = JSON.stringify({ amount });
    const link = { key, sequence: ids.length + 1, id, previousId };
    return writeEvent({ ...link, stream: 'accounts', type, time, traceparent: null, json });
  }

  events(key: string, amounts: number[]): string[] {
    return amounts.map((amount) => this.event(key, amount));
  }

  /** A copy, as from a backup taken now. */
  backup(): Producer {
    const copy = new Producer();
    for (const [key, ids] of this.ids) copy.ids.set(key, ids);
    return copy;
  }
}

/** A consumer's database and a broker, with short waits. */
export async function createWorld(db: Database, given?: Broker) {
  const broker = given ?? memoryBroker({ duplicate: 0, reorder: 0 });
  onTestFinished(() => broker.close());
  await createTables(db);
  const logged: { message: string; fields: object }[] = [];
  const log = (fields: object, message: string) => void logged.push({ message, fields });
  const logger: Logger = { info: log, warn: log, error: log };
  const quick = { backoff: { initial: 1, max: 5 }, pollInterval: 25, logger };
  return {
    db,
    broker,
    logged,
    common: { db, broker, stream: accounts, ...quick },
    producer: new Producer(),
    applied: () => applied(db),
    send: (...bodies: string[]) =>
      broker.publish(bodies.map((body) => ({ stream: 'accounts', id: randomUUID(), body }))),
    async start(options: Partial<ConsumerOptions<typeof accounts>> = {}): Promise<Consumer> {
      const handlers = { deposited: record, withdrawn: record };
      const usual = { db, broker, stream: accounts, group: 'ledger', handlers, ...quick };
      return stopAfterTest(await startConsumer({ ...usual, ...options }));
    },
  };
}

/** Real time, in which a wait of a second or more takes a fiftieth as long. */
export const hastyClock: Clock = {
  ...systemClock,
  setTimer: (callback, delay) => systemClock.setTimer(callback, delay < 1000 ? delay : delay / 50),
};

export function stopAfterTest<Started extends { stop(): Promise<void> }>(
  started: Started,
): Started {
  onTestFinished(() => started.stop());
  return started;
}

/** Collects a consumer's events of one kind. */
export function collect<Name extends keyof ConsumerEvents>(
  consumer: Pick<Consumer, 'on'>,
  name: Name,
): ConsumerEvents[Name][] {
  const events: ConsumerEvents[Name][] = [];
  consumer.on(name, (event) => events.push(event));
  return events;
}

/** Holds a handler until the test lets it go. */
export function createGate() {
  let open = () => {};
  let arrive = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  onTestFinished(open);
  return {
    open,
    reached,
    pass(): Promise<void> {
      arrive();
      return opened;
    },
  };
}
