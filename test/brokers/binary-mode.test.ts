import { jetstreamManager } from '@nats-io/jetstream';
import { connect as connectNats, headers } from '@nats-io/transport-node';
import { connect as connectAmqp } from 'amqplib';
import { CloudEvent, HTTP } from 'cloudevents';
import { defineStream, payload, startConsumer } from 'trysail/events';
import { natsBroker } from 'trysail/nats';
import { rabbitmqBroker } from 'trysail/rabbitmq';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { Broker } from '../../src/events/brokers/broker.js';
import { describeWith } from '../support/describe-with.js';
import { startNats } from '../support/nats.js';
import { startRabbitmq } from '../support/rabbitmq.js';
import type { TestServer } from '../support/server.js';
import { usePostgres } from '../support/use-postgres.js';
import { closing, freshStream } from './support.js';

interface Message {
  headers: Record<string, unknown>;
  body?: unknown;
}

const REQUIRED = {
  'ce-specversion': '1.0',
  'ce-id': '1',
  'ce-source': '/shop',
  'ce-type': 'ordered',
};
const withHeaders = (more: object, body = ''): Message => ({
  headers: { ...REQUIRED, ...more },
  body,
});

const SYSTEMS = {
  nats: {
    start: () => startNats(),
    open: (servers: string) => natsBroker({ servers }),
    async publish(servers: string, subject: string, message: Message): Promise<void> {
      const connection = await connectNats({ servers });
      const given = headers();
      for (const [name, value] of Object.entries(message.headers)) given.set(name, String(value));
      const client = (await jetstreamManager(connection)).jetstream();
      await client.publish(subject, message.body as string, { headers: given });
      await connection.close();
    },
  },
  rabbitmq: {
    start: () => startRabbitmq(),
    open: (url: string) => rabbitmqBroker({ url }),
    async publish(url: string, exchange: string, message: Message): Promise<void> {
      const connection = await connectAmqp(url);
      const channel = await connection.createConfirmChannel();
      const { 'content-type': contentType, ...rest } = message.headers;
      const renamed = Object.entries(rest).map(([name, value]) => [
        name.replace('ce-', 'cloudEvents_'),
        value,
      ]);
      const options = { contentType: contentType as string, headers: Object.fromEntries(renamed) };
      channel.publish(exchange, '', Buffer.from(message.body as string), options);
      await channel.waitForConfirms();
      await connection.close();
    },
  },
};

describeWith('postgres', "another producer's CloudEvents in binary mode", () => {
  const postgres = usePostgres();

  for (const name of ['nats', 'rabbitmq'] as const) {
    describeWith(name, `over ${name}`, () => {
      const system = SYSTEMS[name];
      let server: TestServer;
      beforeAll(async () => {
        server = await system.start();
      });
      afterAll(() => server?.stop());

      /** What a handler is given for each message. */
      async function handled(...messages: Message[]): Promise<object[]> {
        const db = await postgres.open({ url: postgres.server.url });
        const broker: Broker = await closing(system.open(server.url));
        const stream = defineStream(freshStream(), { ordered: payload<unknown>() });
        const events: object[] = [];
        const handlers = { ordered: (event: object) => void events.push(event) };
        const consumer = await startConsumer({ db, broker, stream, group: 'readers', handlers });
        onTestFinished(() => consumer.stop());
        for (const [index, message] of messages.entries()) {
          await system.publish(server.url, `trysail.${stream.name}`, message);
          await expect.poll(() => events).toHaveLength(index + 1);
        }
        return events;
      }

      test('reach a handler with the source and extensions that the CloudEvents SDK wrote', async () => {
        const event = new CloudEvent({
          source: '/shop/eu',
          type: 'ordered',
          subject: 'alice',
          tenant: 'a',
          data: { total: 3 },
        });
        expect(await handled(HTTP.binary(event))).toMatchObject([
          {
            id: event.id,
            source: '/shop/eu',
            key: 'alice',
            extensions: { tenant: 'a' },
            data: { total: 3 },
          },
        ]);
      });

      test('have bytes for data when they name no content type', async () => {
        const events = await handled(
          withHeaders({}, '{"total":3}'),
          withHeaders({ 'ce-id': '2' }, 'not JSON'),
        );
        expect(events).toMatchObject([
          { data: Buffer.from('{"total":3}') },
          { data: Buffer.from('not JSON') },
        ]);
      });

      if (name === 'nats')
        describe('have their headers decoded', () => {
          test.for([
            ['"a b"', 'a b'],
            ['"a \\"b\\" \\\\ %C3%A9"', 'a "b" \\ é'],
            ['%22a%20b%22', '"a b"'],
            ['%2541+%e2%82%ac', '%41+€'],
            ['100% "sure"', '100% "sure"'],
          ])('from %s to %s', async ([written, id]) => {
            expect(await handled(withHeaders({ 'ce-id': written }))).toMatchObject([{ id }]);
          });

          test('without taking two ids that are not UTF-8 for one', async () => {
            const events = await handled(
              withHeaders({ 'ce-id': '%FE' }),
              withHeaders({ 'ce-id': '%FF' }),
            );
            expect(events).toMatchObject([{ id: '%FE' }, { id: '%FF' }]);
          });

          test('with the content type in ce-datacontenttype', async () => {
            const type = { 'ce-datacontenttype': 'application/json;%20charset=utf-8' };
            expect(await handled(withHeaders(type, '[1]'))).toMatchObject([{ data: [1] }]);
          });
        });

      if (name === 'rabbitmq')
        test("may have AMQP's own types, and keep their quotes", async () => {
          const native = {
            'ce-id': '"a%20b"',
            'ce-due': { '!': 'timestamp', value: 1_700_000_000 },
            'ce-digest': Buffer.from([255, 0]),
            'ce-count': 7,
            'ce-subject': null,
          };
          const [event] = await handled(withHeaders(native));
          const extensions = { due: '2023-11-14T22:13:20.000Z', digest: '/wA=', count: '7' };
          expect(event).toMatchObject({ id: '"a%20b"', extensions });
          expect(event).not.toHaveProperty('key', 'null');
        });
    });
  }
});
