import { describe, expect, test } from 'vitest';
import type { Broker } from '../events/brokers/broker.js';
import { brokerConformance } from './broker-conformance.js';
import { type MemoryBrokerOptions, memoryBroker } from './memory-broker.js';

const sent = Array.from({ length: 200 }, (_, index) => String(index));

async function deliveries(options: MemoryBrokerOptions, lose = 0): Promise<string[]> {
  const broker = memoryBroker(options);
  const received: string[] = [];
  broker.lose(lose);
  await broker.publish(sent.map((body) => ({ stream: 'numbers', id: body, body })));
  await broker.subscribe({
    stream: 'numbers',
    group: 'all',
    prefetch: 7,
    ackTimeout: 60_000,
    onMessages(batch) {
      for (const delivery of batch) {
        received.push(String(delivery.body));
        delivery.ack();
      }
    },
  });
  await expect.poll(() => broker.backlog('numbers', 'all')).toBe(0);
  await broker.close();
  return received;
}

describe('memoryBroker', () => {
  for (const { name, run } of brokerConformance(memoryBroker)) {
    test(name, () => expect(run()).resolves.toBeUndefined());
  }

  test('duplicates and reorders by default, and loses nothing', async () => {
    const received = await deliveries({});
    expect(received.length).toBeGreaterThan(sent.length);
    expect([...new Set(received)]).not.toEqual(sent);
    expect(new Set(received)).toEqual(new Set(sent));
  });

  test('repeats itself for one seed, and not for another', async () => {
    expect(await deliveries({ seed: 7 })).toEqual(await deliveries({ seed: 7 }));
    expect(await deliveries({ seed: 7 })).not.toEqual(await deliveries({ seed: 8 }));
  });

  test('can behave, and can lose messages on request', async () => {
    expect(await deliveries({ duplicate: 0, reorder: 0 }, 3)).toEqual(sent.slice(3));
  });

  test.each(['a.b', 'a b', '*', '>', '', 'x'.repeat(65)])('refuses the name %j', async (stream) => {
    const publishing = memoryBroker().publish([{ stream, id: '1', body: '{}' }]);
    await expect(publishing).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});

describe('brokerConformance', () => {
  const failuresOf = async (name: RegExp, spoil: (sound: Broker) => Partial<Broker>) => {
    const open = (): Broker => {
      const sound = memoryBroker();
      return { ...sound, ...spoil(sound) };
    };
    return brokerConformance(open)
      .find((check) => name.test(check.name))
      ?.run();
  };

  test('fails a broker that changes a body', async () => {
    const checking = failuresOf(/unchanged/, (sound) => ({
      publish: (messages) =>
        sound.publish(messages.map((one) => ({ ...one, body: one.body.trim().normalize('NFD') }))),
    }));
    await expect(checking).rejects.toMatchObject({ code: 'ERR_ASSERTION' });
  });

  test('fails a broker that ignores the prefetch', async () => {
    const checking = failuresOf(/prefetch/, (sound) => ({
      subscribe: (options) => sound.subscribe({ ...options, prefetch: 1000 }),
    }));
    await expect(checking).rejects.toMatchObject({ code: 'ERR_ASSERTION' });
  });
});
