import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { OutgoingMessage } from '../broker.js';
import { messageRefused } from '../errors.js';
import type { Connection } from './connection.js';
import { sendCopy } from './safety-copy.js';
import { expirationOf, type Streams } from './streams.js';

interface Outlet {
  channel: ConfirmChannel;
  expiration: string | undefined;
  failure?: Error;
}

/** Publishes with confirms, on a channel for each stream, so that one stream's failure spares the rest. */
export class Publisher {
  private readonly outlets = new Map<string, Promise<Outlet>>();
  private copying: Promise<ConfirmChannel> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly streams: Streams,
  ) {}

  async publish(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    const opening = this.outlets.get(stream) ?? this.open(stream);
    this.outlets.set(stream, opening);
    let outlet: Outlet | undefined;
    try {
      outlet = await opening;
      await this.send(outlet, this.streams.nameOf(stream), messages);
    } catch (error) {
      // The next attempt declares everything again, in case it was deleted.
      if (this.outlets.get(stream) === opening) this.outlets.delete(stream);
      if (outlet) await this.connection.bounded(outlet.channel.close()).catch(() => undefined);
      const cause = outlet?.failure ?? error;
      if (/message nacked/.test(String(cause))) {
        throw new Error("one of the stream's queues is full or down", { cause });
      }
      if (!/message size \d+ is larger/.test(String(cause))) throw cause;
      throw messageRefused("it is over the server's max_message_size", cause);
    }
  }

  /** Copies go out here, since a memory alarm blocks whoever publishes, and subscribers must still acknowledge. */
  async copy(queue: string, message: ConsumeMessage): Promise<void> {
    const forget = (): void => void (this.copying = undefined);
    this.copying ??= this.connection.channel(forget);
    await this.connection.bounded(sendCopy(await this.copying, queue, message));
  }

  private async open(stream: string): Promise<Outlet> {
    const outlet: Outlet = {
      expiration: expirationOf(await this.streams.adopt(stream)),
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
        expiration: outlet.expiration,
      });
    }
    await this.connection.bounded(outlet.channel.waitForConfirms());
    if (outlet.failure) throw outlet.failure;
  }
}
