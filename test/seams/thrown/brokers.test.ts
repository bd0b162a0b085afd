import { TrysailError } from 'trysail';
import { memoryBroker } from 'trysail/testing';
import { expect } from 'vitest';
import { BrokerError, BrokerLink, createBroker } from '../../../src/events/brokers/index.js';
import { closing, idleDriver, listen, send } from '../../brokers/support.js';
import { useTlsServer } from '../../brokers/tls-servers.js';
import { describeWith } from '../../support/describe-with.js';
import { describeCatches } from './suite.js';

const quiet = { info() {}, warn() {}, error() {} };

describeCatches([
  {
    name: "a broker's driver",
    async play(make) {
      const fail = (): never => {
        throw make();
      };
      const link = new BrokerLink('own', { logger: quiet });
      const broker = createBroker(link, {
        ...idleDriver,
        publish: fail,
        subscribe: fail,
        close: fail,
      });
      // Part of the batch may have been stored, whatever the driver threw.
      await expect(send(broker, 'notes', 'one')).rejects.toBeInstanceOf(TrysailError);
      await expect(send(broker, 'notes', 'one')).rejects.not.toMatchObject({ outcome: 'not-run' });
      await expect(listen(broker, 'notes')).rejects.toBeInstanceOf(TrysailError);
      await expect(broker.close()).resolves.toBeUndefined();
    },
  },
  {
    name: 'onMessages',
    async play(make) {
      const logged: string[] = [];
      const logger = { ...quiet, error: (_: object, message: string) => void logged.push(message) };
      const broker = await closing(memoryBroker({ logger, duplicate: 0 }));
      await listen(broker, 'notes', {
        ackTimeout: 1,
        onMessages([delivery]) {
          if (!delivery?.redelivered) throw make();
          delivery.ack();
        },
      });
      await send(broker, 'notes', 'one');
      await expect.poll(() => broker.backlog('notes', 'listeners')).toBe(0);
      expect([logged, broker.stats().delivered]).toEqual([['A listener threw.'], 2]);
    },
  },
]);

for (const system of ['nats', 'rabbitmq'] as const) {
  describeWith(system, `connecting to ${system}`, () => {
    const open = useTlsServer(system);
    describeCatches([
      {
        name: 'checkServerIdentity',
        async play(make) {
          const checkServerIdentity = (): never => {
            throw make();
          };
          const error = await closing(open({ checkServerIdentity }, quiet)).catch(
            (thrown) => thrown,
          );
          expect(error).toBeInstanceOf(BrokerError);
          expect(error.code).toBe('BROKER_UNAVAILABLE');
          expect(error.message).toContain('checkServerIdentity');
        },
      },
    ]);
  });
}
