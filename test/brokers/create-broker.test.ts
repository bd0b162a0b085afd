import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  type Broker,
  type BrokerDriver,
  BrokerLink,
  createBroker,
  type Delivery,
  type Inbox,
  type Settlement,
} from '../../src/events/brokers/index.js';
import { brokerConformance, manualClock, memoryBroker } from '../../src/testing/index.js';
import { logBroker } from './log-broker.js';
import { idleDriver, recordingLogger, send } from './support.js';

const MEGABYTE = 'x'.repeat(1_000_000);
const never = () => new Promise<never>(() => {});

function open(driver: Partial<BrokerDriver>) {
  const [clock, logger] = [manualClock(), recordingLogger()];
  const broker = createBroker(new BrokerLink('own', { clock, logger }), {
    ...idleDriver,
    ...driver,
  });
  return { broker, clock, logger };
}

async function join() {
  let inbox!: Inbox;
  const { broker, clock } = open({ subscribe: (given) => idleDriver.subscribe((inbox = given)) });
  const held: Delivery[] = [];
  const onMessages = (some: Delivery[]) => void held.push(...some);
  const options = { stream: 'notes', group: 'all', prefetch: 1000, ackTimeout: 1000, onMessages };
  const subscription = await broker.subscribe(options);
  await nextTurn();
  return { inbox, clock, held, subscription };
}

describe('an inbox', () => {
  test('times each delivery out from its own last extension, and takes none that is late', async () => {
    const { inbox, clock, held } = await join();
    const told: string[] = [];
    for (const body of ['a', 'b']) {
      const tell = (what: Settlement | 'extended') => void told.push(`${body} ${what}`);
      inbox.add({ body }, tell, () => tell('extended'));
    }
    await clock.advance(600);
    held[0]?.extend?.();
    await clock.advance(999);
    held[1]?.extend?.();
    expect(told).toEqual(['a extended', 'b expired']);
    await clock.advance(1);
    expect([told.at(-1), inbox.held, clock.pendingTimers()]).toEqual(['a expired', 0, 0]);
  });

  test('expects the largest messages until it has seen some, and soon notices that they have grown', async () => {
    const { inbox, held } = await join();
    const pass = async (count: number, body: string) => {
      for (let index = 0; index < count; index++) inbox.add({ body }, () => {});
      await nextTurn();
      for (const delivery of held.splice(0)) delivery.ack();
      return inbox.room;
    };
    expect([inbox.room, await pass(500, 'small'), await pass(16, MEGABYTE)]).toEqual([
      16, 1000, 16,
    ]);
  });

  test('once closed, stops a driver that adds each released message again', async () => {
    const { inbox, subscription } = await join();
    const add = vi.fn((): void => inbox.add({ body: 'a' }, add));
    add();
    await subscription.close();
    expect([add.mock.calls.length, inbox.held]).toEqual([3, 0]);
  });

  test.for([0, -1, 1.5, Number.NaN, '5'])(
    'refuses a limit of %j, and keeps the one that it had',
    async (bad) => {
      const { inbox, subscription } = await join();
      expect(() => subscription.limit?.({ messages: bad as number })).toThrow(/limit: messages/);
      expect(() => subscription.limit?.({ messages: 2, bytes: bad as number })).toThrow(
        /limit: bytes/,
      );
      expect(inbox.room).toBe(16);
    },
  );
});

describe('createBroker', () => {
  test('gives its driver a large publish in parts, in order', async () => {
    const parts: string[][] = [];
    const { broker } = open({
      publish: async (_, part) => void parts.push(part.map(({ body }) => body)),
    });
    const numbers = Array.from({ length: 5001 }, (_, index) => String(index));
    await send(broker, 'notes', ...numbers);
    expect(parts.flat()).toEqual(numbers);
    await send(broker, 'notes', ...Array<string>(9).fill(MEGABYTE), MEGABYTE.repeat(9));
    expect(parts.map((part) => part.length)).toEqual([5000, 1, 8, 1, 1]);
  });

  test('turns a publish away while 64 MB wait, and takes it once they have failed', async () => {
    let fail!: (error: Error) => void;
    const publish = vi
      .fn(async () => {})
      .mockReturnValueOnce(new Promise((_, reject) => (fail = reject)));
    const { broker } = open({ publish });
    const waiting = send(broker, 'notes', ...Array<string>(64).fill(MEGABYTE));
    await expect(send(broker, 'notes', 'one')).rejects.toMatchObject({ outcome: 'not-run' });
    fail(new Error('lost'));
    await expect(waiting).rejects.toMatchObject({ outcome: 'unknown' });
    await send(broker, 'notes', 'one');
    expect(publish).toHaveBeenCalledTimes(2);
  });

  test('closes within ten seconds when nothing answers, destroys what is left, and logs it', async () => {
    const destroy = vi.fn();
    const silent = { close: never, destroy };
    const subscribe = vi.fn(async () => silent).mockImplementationOnce(never);
    const { broker, clock, logger } = open({ ...silent, subscribe });
    const options = { stream: 'notes', group: 'all', prefetch: 1, ackTimeout: 1, onMessages() {} };
    void broker.subscribe(options);
    await broker.subscribe(options);
    const closed = broker.close();
    await clock.advance('10s');
    await closed;
    expect(destroy).toHaveBeenCalledTimes(2);
    expect(logger.lines.join()).toMatch(/did not close cleanly/);
  });
});

/** Has neither `limit` nor `extend`. */
function plainBroker(): Broker {
  const broker = memoryBroker();
  const plain = (delivery: Delivery): Delivery => ({
    body: delivery.body,
    redelivered: delivery.redelivered,
    ack: () => delivery.ack(),
    release: () => delivery.release(),
  });
  return {
    ...broker,
    async subscribe(options) {
      const onMessages = (some: Delivery[]) => options.onMessages(some.map(plain));
      const subscription = await broker.subscribe({ ...options, onMessages });
      return { close: () => subscription.close() };
    },
  };
}

test.for([
  ['a log', brokerConformance(() => logBroker(), { partitioned: true })],
  ['a broker without the optional methods', brokerConformance(plainBroker)],
] as const)('%s passes brokerConformance', async ([, checks]) => {
  await expect(Promise.all(checks.map(({ run }) => run()))).resolves.toHaveLength(checks.length);
});

test.for([
  ['commits the highest ack', /not acknowledged when later ones are/, /comes again/],
  ['commits a partition as it moves', /when others join/, /40 messages arrive/],
] as const)('a log that %s fails brokerConformance', async ([flaw, name, message]) => {
  const checks = brokerConformance(() => logBroker(flaw), { partitioned: true });
  // The check waits twenty seconds for what is lost.
  const now = performance.now.bind(performance);
  const hurried = vi.spyOn(performance, 'now').mockImplementation(() => 10 * now());
  onTestFinished(() => hurried.mockRestore());
  await expect(checks.find((check) => name.test(check.name))?.run()).rejects.toThrow(message);
});
