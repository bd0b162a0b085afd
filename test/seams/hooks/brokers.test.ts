import { type Delivery, postgresBroker } from 'trysail/events';
import { natsBroker } from 'trysail/nats';
import { brokerConformance, memoryBroker, startFaultProxy } from 'trysail/testing';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import type { Broker } from '../../../src/events/brokers/broker.js';
import { closing, freshStream, listen, send } from '../../brokers/support.js';
import { useTlsServer } from '../../brokers/tls-servers.js';
import { describeWith } from '../../support/describe-with.js';
import { startNats } from '../../support/nats.js';
import type { TestServer } from '../../support/server.js';
import { usePostgres } from '../../support/use-postgres.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

/** Whatever the first delivery's callback does, the message is not lost and the subscription closes. */
function onMessages(system: string, open: (stage: Stage) => Broker | Promise<Broker>): Hook {
  return {
    name: `SubscribeOptions.onMessages on ${system}`,
    kind: 'listener',
    good: (deliveries: Delivery[]) => deliveries.forEach((delivery) => delivery.release()),
    async play(stage) {
      const [broker, stream] = [await closing(open(stage)), freshStream()];
      stage.reenter = () => send(broker, stream, 'one');
      const bodies = new Set<string>();
      let calls = 0;
      await listen(broker, stream, {
        ackTimeout: 50,
        onMessages(deliveries) {
          if (calls++ === 0) return stage.hook(deliveries);
          for (const { body } of deliveries) bodies.add(Buffer.from(body).toString());
          for (const delivery of deliveries) delivery.ack();
        },
      });
      await send(broker, stream, 'one');
      await expect.poll(() => [...bodies]).toEqual(['one']);
      await broker.close();
      return broker.stats().unsettled;
    },
  };
}

function checkServerIdentity(system: string, open: ReturnType<typeof useTlsServer>): Hook {
  return {
    name: `TlsOptions.checkServerIdentity on ${system}`,
    kind: 'sync',
    good: () => undefined,
    // Node itself takes `false` for a yes.
    nonsense: [false, true, 'no'],
    async play(stage) {
      stage.reenter = () => closing(open({}, stage.logger));
      const opening = closing(open({ checkServerIdentity: stage.hook }, stage.logger));
      return opening.then(
        (broker) => broker.stats().connected,
        (error) => stage.report(error),
      );
    },
  };
}

describeHooks([
  onMessages('memory', ({ logger }) => memoryBroker({ logger, duplicate: 0 })),
  {
    name: 'brokerConformance.open',
    kind: 'awaited',
    good: () => memoryBroker(),
    unlimited: "The test runner's own time limit ends it.",
    async play(stage) {
      stage.reenter = () => brokerConformance(memoryBroker)[0]?.run();
      return brokerConformance(stage.hook)[0]?.run();
    },
  },
]);

describeWith('postgres', 'postgresBroker', () => {
  const postgres = usePostgres();
  describeHooks([
    onMessages('PostgreSQL', async ({ logger }) =>
      postgresBroker(await postgres.open({ url: postgres.server.url }), { logger }),
    ),
  ]);
});

describeWith('nats', 'natsBroker', () => {
  const open = useTlsServer('nats');
  let plain: TestServer;
  beforeAll(async () => {
    plain = await startNats();
  });
  afterAll(() => plain?.stop());

  describeHooks([
    onMessages('NATS', ({ logger }) => open({}, logger)),
    checkServerIdentity('NATS', open),
    {
      name: 'Broker.on',
      kind: 'listener',
      good() {},
      async play(stage) {
        const proxy = await startFaultProxy({ target: plain.url });
        onTestFinished(() => proxy.stop());
        const broker = await closing(natsBroker({ servers: proxy.url, logger: stage.logger }));
        stage.reenter = () => send(broker, freshStream(), 'from the listener');
        const heard: string[] = [];
        for (const name of ['disconnected', 'reconnected'] as const) {
          broker.on(name, stage.hook);
          broker.on(name, () => heard.push(name));
        }
        proxy.cut();
        await expect.poll(() => heard).toEqual(['disconnected', 'reconnected']);
        return send(broker, freshStream(), 'after');
      },
    },
  ]);
});

describeWith('rabbitmq', 'rabbitmqBroker', () => {
  const open = useTlsServer('rabbitmq');
  describeHooks([
    onMessages('RabbitMQ', ({ logger }) => open({}, logger)),
    checkServerIdentity('RabbitMQ', open),
  ]);
});
