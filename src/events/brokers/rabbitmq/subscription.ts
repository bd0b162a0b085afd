import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { attributesOf } from '../binary-mode.js';
import type { Subscription } from '../broker.js';
import type { Inbox } from '../inbox.js';
import type { Connection } from './connection.js';
import { keepConnected } from './keep-connected.js';
import type { RabbitmqSettings } from './options.js';
import { Topology } from './topology.js';

const LARGEST_PREFETCH = 65_535;

/** A member of a group, in this process. */
export interface Member extends Subscription {
  readonly inbox: Inbox;
  /** How many messages wait in the group's queue. Those already sent here arrive before the answer. */
  waiting(): Promise<number>;
}

/**
 * Consumes on a connection of its own. RabbitMQ takes messages back from a frozen member only by
 * dropping its connection, so the heartbeat is fitted to the `ackTimeout`.
 */
export async function subscribe(settings: RabbitmqSettings, inbox: Inbox): Promise<Member> {
  const { stream, group, prefetch, ackTimeout } = inbox.options;

  function receive(connection: Connection, channel: ConfirmChannel, message: ConsumeMessage): void {
    const { content: body, fields, properties } = message;
    const attributes = attributesOf(
      Object.entries(properties.headers ?? {}),
      properties.contentType,
    );
    let answered = false;
    inbox.add({ body, attributes, redelivered: fields.redelivered }, (settlement) => {
      // A second answer, as in an ack after the timeout, would make the server close the channel.
      if (answered || connection.failure) return;
      answered = true;
      try {
        if (settlement === 'acked') channel.ack(message);
        else channel.nack(message, false, true);
      } catch {
        // The channel is closing, which gives the message back.
      }
    });
  }

  async function prepare(
    connection: Connection,
  ): Promise<{ channel: ConfirmChannel; queue: string }> {
    const topology = new Topology(connection, settings);
    const queue = topology.queueOf(stream, group);
    await topology.ensureGroup(stream, group);
    const channel = await connection.channel((error) => connection.destroy(error));
    await connection.bounded(channel.prefetch(Math.min(prefetch, LARGEST_PREFETCH)));
    const consuming = channel.consume(queue, (message) => {
      if (!message) connection.destroy(new Error('the queue was deleted'));
      // Giving it back now would only bring it here again. Closing the channel returns it.
      else if (!inbox.closed) receive(connection, channel, message);
    });
    await connection.bounded(consuming);
    return { channel, queue };
  }

  const line = await keepConnected(settings, {
    name: `subscription to ${stream}`,
    heartbeat: Math.min(60, Math.max(1, Math.floor(ackTimeout / 3000))),
    prepare,
    onLost: () => inbox.settleAll('expired'),
  });

  return {
    inbox,
    async waiting() {
      const live = line.current();
      if (!live) throw new Error('the subscription is reconnecting');
      const { channel, queue } = live.prepared;
      return (await live.connection.bounded(channel.checkQueue(queue))).messageCount;
    },
    async close() {
      const live = line.current();
      // Closing the connection alone can overtake the acks that its channel has yet to write.
      await live?.connection.bounded(live.prepared.channel.close()).catch(() => undefined);
      await line.close();
    },
  };
}
