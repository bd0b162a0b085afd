import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import {
  type Broker,
  brokerRule,
  type Delivery,
  type SubscribeOptions,
  type Subscription,
} from '../events/brokers/broker.js';
import { MAX_DATA_BYTES } from '../events/limits.js';

/** One check, for any test runner: `test(check.name, check.run)`. */
export interface ConformanceCheck {
  readonly name: string;
  /** Rejects if the broker fails the check. */
  readonly run: () => Promise<void>;
}

interface Member extends Subscription {
  received: Delivery[];
}

const WAIT_TIMEOUT = 20_000;

const textOf = ({ body }: Delivery): string => Buffer.from(body).toString();
const numbered = (count: number, from = 0): string[] =>
  Array.from({ length: count }, (_, index) => `{"n":${from + index}}`);

async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + WAIT_TIMEOUT;
  while (!(await holds())) {
    assert.ok(performance.now() < deadline, `Gave up waiting until ${what}.`);
    await pause(10);
  }
}

/** A broker and a stream that no other check uses. */
class Trial {
  readonly stream = `check-${randomUUID()}`;

  constructor(readonly broker: Broker) {}

  publish(bodies: string[], stream = this.stream): Promise<void> {
    return this.broker.publish(bodies.map((body) => ({ stream, id: randomUUID(), body })));
  }

  /** Joins a group. The member acknowledges all that it gets, unless it is to `hold` it. */
  async join({
    hold,
    ...options
  }: Partial<SubscribeOptions> & { hold?: boolean } = {}): Promise<Member> {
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
    return { received, close: () => subscription.close() };
  }

  /** Waits until the members have had each of these between them, and checks that they had no other. */
  async expect(bodies: string[], ...members: Member[]): Promise<void> {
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

const checks: Record<string, (trial: Trial) => Promise<void>> = {
  async 'delivers every message to every group'(trial) {
    const groups = [await trial.join(), await trial.join({ group: 'second' })];
    await trial.publish(numbered(500));
    for (const member of groups) await trial.expect(numbered(500), member);
  },

  async 'starts a new group at the beginning, even after another has finished'(trial) {
    await trial.publish(numbered(600));
    await trial.expect(numbered(600), await trial.join());
    await trial.drained();
    await trial.expect(numbered(600), await trial.join({ group: 'late' }));
    assert.equal(await trial.broker.hasBeginning(trial.stream), true);
  },

  async 'loses nothing that is published while several members create a group'(trial) {
    const joining = Promise.all([trial.join(), trial.join(), trial.join()]);
    const publishing = async (): Promise<void> => {
      for (const body of numbered(50)) await trial.publish([body]);
    };
    const [members] = await Promise.all([joining, publishing()]);
    await trial.expect(numbered(50), ...members);
  },

  async 'keeps streams apart, also within one batch'(trial) {
    const streams = [trial.stream, `${trial.stream}_2`];
    await trial.broker.publish(
      streams.map((stream) => ({ stream, id: randomUUID(), body: `"${stream}"` })),
    );
    for (const stream of streams) await trial.expect([`"${stream}"`], await trial.join({ stream }));
  },

  async 'carries any JSON unchanged, up to the largest event'(trial) {
    const texts = ['a.b *> \r\n\0\\ \'"{}', 'é 日本 🙂', 'x'.repeat(MAX_DATA_BYTES + 10_000)];
    const bodies = texts.map((text) => JSON.stringify(text));
    await trial.publish(bodies);
    await trial.expect(bodies, await trial.join());
  },

  async 'keeps and counts messages while a group is away, and does not repeat acknowledged ones'(
    trial,
  ) {
    const before = await trial.join();
    await trial.publish(numbered(20));
    await trial.expect(numbered(20), before);
    await trial.drained();
    await before.close();
    await trial.publish(numbered(20, 20));
    await until(
      'the backlog counts them',
      async () => (await trial.broker.backlog(trial.stream, 'first')) >= 20,
    );
    await trial.expect(numbered(20, 20), await trial.join());
    await trial.drained();
  },

  async 'gives a member no more than its prefetch, and the rest to the others'(trial) {
    const stalled = await trial.join({ prefetch: 5, hold: true });
    await trial.publish(numbered(100));
    await until('the first member is full', () => stalled.received.length >= 5);
    await trial.expect(numbered(100), stalled, await trial.join());
    assert.equal(stalled.received.length, 5);
    assert.ok(
      (await trial.broker.backlog(trial.stream, 'first')) >= 5,
      'Held messages are backlog.',
    );
  },

  async 'is not stopped by thousands of unacknowledged messages'(trial) {
    const stalled = await trial.join({ prefetch: 1500, hold: true });
    await trial.publish(numbered(1600));
    await until('the first member is full', () => stalled.received.length >= 1500);
    await trial.expect(numbered(1600), stalled, await trial.join());
  },

  async 'delivers a released message again, however often, and marks it'(trial) {
    const { received } = await trial.join({ hold: true });
    await trial.publish(numbered(1));
    for (let index = 0; index < 25; index++) {
      await until('it is delivered', () => received.length > index);
      received[index]?.release();
      received[index]?.ack();
    }
    assert.equal(received[0]?.redelivered, false);
    assert.equal(received[24]?.redelivered, true);
  },

  async 'delivers a message again after its ackTimeout, and survives the late ack'(trial) {
    const { received } = await trial.join({ ackTimeout: 500, hold: true });
    await trial.publish(numbered(1));
    await until('it comes again', () => received.some((delivery) => delivery.redelivered));
    await trial.publish(numbered(1, 1));
    await until('later messages come', () => {
      for (const delivery of received) delivery.ack();
      return received.map(textOf).includes('{"n":1}');
    });
  },

  async 'hands what a closed member held to another, without waiting for the timeout'(trial) {
    const leaving = await trial.join({ hold: true });
    await trial.publish(numbered(10));
    await trial.expect(numbered(10), leaving);
    await Promise.all([leaving.close(), leaving.close()]);
    const count = leaving.received.length;
    await trial.expect(numbered(10), await trial.join());
    assert.equal(leaving.received.length, count);
  },

  async 'delivers a body again when it is published under a new id'(trial) {
    const member = await trial.join();
    await trial.publish(numbered(1));
    await trial.expect(numbered(1), member);
    await trial.drained();
    member.received.length = 0;
    await trial.publish(numbered(1));
    await trial.expect(numbered(1), member);
  },

  async 'refuses to work once closed'(trial) {
    await trial.join();
    await trial.publish([]);
    await trial.broker.close();
    await assert.rejects(trial.publish(numbered(1)));
    await assert.rejects(trial.join());
    assert.equal(trial.broker.stats().connected, false);
  },
};

/**
 * The checks that a broker must pass for Trysail's guarantee to hold on it. Each opens a broker,
 * uses streams with random names, and closes it.
 */
export function brokerConformance(open: () => Broker | Promise<Broker>): ConformanceCheck[] {
  return Object.entries(checks).map(([name, check]) => ({
    name,
    async run() {
      const broker = brokerRule(await open(), "What brokerConformance's function opens");
      try {
        await check(new Trial(broker));
      } finally {
        await broker.close();
      }
    },
  }));
}
