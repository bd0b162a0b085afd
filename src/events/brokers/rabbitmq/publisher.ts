import type { ConfirmChannel } from 'amqplib';
import type { OutgoingMessage } from '../broker.js';
import { messageRefused } from '../errors.js';
import type { Connection } from './connection.js';
import type { Topology } from './topology.js';

interface Outlet {
  channel: ConfirmChannel;
  failure?: Error;
}

/** Publishes with confirms, on a channel for each stream, so that one stream's failure spares the rest. */
export class Publisher {
  private readonly outlets = new Map<string, Promise<Outlet>>();

  constructor(
    private readonly connection: Connection,
    private readonly topology: Topology,
  ) {}

  async publish(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    const opening = this.outlets.get(stream) ?? this.open(stream);
    this.outlets.set(stream, opening);
    let outlet: Outlet | undefined;
    try {
      outlet = await opening;
      await this.send(outlet, this.topology.nameOf(stream), messages);
    } catch (error) {
      // The next attempt declares everything again, in case it was deleted.
      if (this.outlets.get(stream) === opening) this.outlets.delete(stream);
      if (outlet) await this.connection.bounded(outlet.channel.close()).catch(() => undefined);
      const cause = outlet?.failure ?? error;
      if (!/message size \d+ is larger/.test(String(cause))) throw cause;
      throw messageRefused("it is over the server's max_message_size", cause);
    }
  }

  private async open(stream: string): Promise<Outlet> {
    await this.topology.ensureStream(stream);
    const outlet: Outlet = {
      channel: await this.connection.channel((error) => (outlet.failure = error)),
    };
    // A message that reached no queue is confirmed all the same, after it has been returned.
    outlet.channel.on(
      'return',
      () => (outlet.failure = new Error('no queue is bound to its exchange')),
    );
    return outlet;
  }

  private async send(
    outlet: Outlet,
    exchange: string,
    messages: readonly OutgoingMessage[],
  ): Promise<void> {
    for (const { id, body } of messages) {
      outlet.channel.publish(exchange, '', Buffer.from(body), {
        persistent: true,
        mandatory: true,
        contentType: 'application/cloudevents+json',
        messageId: id,
      });
    }
    await this.connection.bounded(outlet.channel.waitForConfirms());
    if (outlet.failure) throw outlet.failure;
  }
}
