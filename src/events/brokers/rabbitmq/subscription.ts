import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Closable, Inbox } from '../driver.js';
import type { Connection } from './connection.js';
import { incoming } from './incoming.js';
import { keepConnected } from './keep-connected.js';
import type { RabbitmqSettings } from './options.js';
import { needsCopy } from './safety-copy.js';
import { Topology } from './topology.js';
import { PrefetchWindow } from './window.js';

/** A member of a group, in this process. */
export interface Member extends Closable {
  readonly inbox: Inbox;
  waiting(): Promise<number>;
}

/**
 * Consumes on a connection of its own. RabbitMQ takes messages back from a frozen member only by
 * dropping its connection, so the heartbeat is fitted to the `ackTimeout`. From a live one the inbox gives
 * them back, so an extension need not reach the server.
 */
export async function subscribe(
  settings: RabbitmqSettings,
  inbox: Inbox,
  copy: (queue: string, message: ConsumeMessage) => Promise<void>,
): Promise<Member> {
  const { logger } = settings;
  const { stream, group, ackTimeout } = inbox.options;
  const copies = new Set<Promise<void>>();

  function receive(connection: Connection, channel: ConfirmChannel, message: ConsumeMessage): void {
    // Closing the channel returns it.
    if (inbox.closed || connection.failure) return;
    let answered = false;
    inbox.add(incoming(message), (settlement) => {
      // A second answer, as in an ack after the timeout, would make the server close the channel.
      if (answered || connection.failure) return;
      answered = true;
      // Given back now, it would come straight here again, and count twice toward a delivery limit.
      if (inbox.closed && settlement !== 'acked') return;
      try {
        if (settlement === 'acked') channel.ack(message);
        else channel.nack(message, false, true);
      } catch {
        // The channel is closing, which gives the message back.
      }
    });
  }

  function makeCopy(queue: string, message: ConsumeMessage): Promise<void> {
    const warning = 'A message could not be copied, so a delivery limit may drop it.';
    const copying: Promise<void> = copy(queue, message)
      .catch((err: unknown) => logger.warn({ err, queue }, warning))
      .finally(() => copies.delete(copying));
    copies.add(copying);
    return copying;
  }

  async function prepare(connection: Connection): Promise<PrefetchWindow> {
    const topology = new Topology(connection, settings);
    const queue = topology.queueOf(stream, group);
    await topology.ensureGroup(stream, group);
    const channel = await connection.channel((error) => connection.destroy(error));
    const window = new PrefetchWindow(connection, channel, queue, inbox, (message) => {
      if (!needsCopy(message)) receive(connection, channel, message);
      else void makeCopy(queue, message).then(() => receive(connection, channel, message));
    });
    inbox.onChange = () => window.adjust();
    window.adjust();
    return window;
  }

  const kept = await keepConnected(settings, {
    name: `subscription to ${stream}`,
    heartbeat: Math.min(60, Math.max(1, Math.floor(ackTimeout / 3000))),
    prepare,
    onLost(err) {
      logger.warn({ err, stream, group }, 'A subscription lost its connection. Reconnecting.');
      inbox.settleAll('expired');
    },
  });

  return {
    inbox,
    waiting: () =>
      kept.current()?.waiting() ?? Promise.reject(new Error('the subscription is reconnecting')),
    async close() {
      // Closing gives the originals back, which may be their last chance.
      await Promise.all(copies);
      // Closing the connection alone can overtake the acks that its channel has yet to write.
      await kept.current()?.close();
      await kept.close();
    },
    destroy: () => kept.destroy(),
  };
}
