import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import type {
  Broker,
  Delivery,
  SubscribeOptions,
  Subscription,
  SubscriptionLimit,
} from '../../events/brokers/broker.js';

export type Checks = Record<string, (trial: Trial) => Promise<void>>;

export interface Member extends Subscription {
  received: Delivery[];
}

const WAIT_TIMEOUT = 20_000;

export const textOf = ({ body }: Delivery): string => Buffer.from(body).toString();

/** Bodies that all differ, padded to `bytes`. */
export const numbered = (count: number, from = 0, bytes = 0): string[] =>
  Array.from({ length: count }, (_, index) => `{"n":${from + index}}`.padEnd(bytes));

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + WAIT_TIMEOUT;
  while (!(await holds())) {
    assert.ok(performance.now() < deadline, `Gave up waiting until ${what}.`);
    await pause(10);
  }
}

/** A broker and a stream that no other check uses. */
export class Trial {
  readonly stream = `check-${randomUUID()}`;

  constructor(readonly broker: Broker) {}

  /** Most of the messages have a key, and some have none. */
  publish(bodies: string[]): Promise<void> {
    const keyOf = (index: number) => (index % 10 === 9 ? undefined : `clé *.${index % 7}`);
    return this.broker.publish(
      bodies.map((body, index) => ({
        stream: this.stream,
        id: randomUUID(),
        key: keyOf(index),
        body,
      })),
    );
  }

  /** Joins a group. The member acknowledges all that it gets, unless it is to `hold` it. */
  async join({
    hold,
    limit,
    ...options
  }: Partial<SubscribeOptions> & {
    hold?: boolean;
    limit?: SubscriptionLimit;
  } = {}): Promise<Member> {
    const received: Delivery[] = [];
    const subscription = await this.broker.subscribe({
      stream: this.stream,
      group: 'first',
      prefetch: 100,
      ackTimeout: 10 * WAIT_TIMEOUT,
      onMessages(deliveries) {
        received.push(...deliveries);
        if (!hold) for (const delivery of deliveries) delivery.ack();
      },
      ...options,
    });
    if (limit) subscription.limit?.(limit);
    return {
      received,
      close: () => subscription.close(),
      limit: subscription.limit?.bind(subscription),
    };
  }

  /** Waits until the members have had each of these between them, and checks that they had no other. */
  async expect(bodies: string[], ...members: Pick<Member, 'received'>[]): Promise<void> {
    const seen = (): Set<string> =>
      new Set(members.flatMap(({ received }) => received.map(textOf)));
    await until(`${bodies.length} messages arrive`, () => seen().size >= bodies.length);
    assert.deepEqual(seen(), new Set(bodies));
  }

  drained(): Promise<void> {
    return until(
      'the backlog is 0',
      async () => (await this.broker.backlog(this.stream, 'first')) === 0,
    );
  }
}
