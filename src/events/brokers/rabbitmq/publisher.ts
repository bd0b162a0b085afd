import { setImmediate as nextTurn } from 'node:timers/promises';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { OutgoingMessage } from '../broker.js';
import { messageRefused } from '../errors.js';
import type { Connection } from './connection.js';
import { sendCopy } from './safety-copy.js';
import { expirationOf, type Streams } from './streams.js';

const CONTENT_TYPE = 'application/cloudevents+json';
const MESSAGES_PER_TURN = 50;

/** A stream's own channel. */
interface StreamChannel {
  channel: ConfirmChannel;
  expiration: string | undefined;
  failure?: Error;
}

/** Publishes with confirms, on a channel for each stream, so that one stream's failure spares the rest. */
export class Publisher {
  private readonly channels = new Map<string, Promise<StreamChannel>>();
  private copying: Promise<ConfirmChannel> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly streams: Streams,
  ) {}

  async publish(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    const opening = this.channels.get(stream) ?? this.openChannel(stream);
    this.channels.set(stream, opening);
    let open: StreamChannel | undefined;
    try {
      open = await opening;
      await this.send(open, this.streams.nameOf(stream), messages);
    } catch (error) {
      // The next attempt declares everything again, in case it was deleted.
      if (this.channels.get(stream) === opening) this.channels.delete(stream);
      if (open) await this.connection.closePart(open.channel);
      const cause = open?.failure ?? error;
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

  private async openChannel(stream: string): Promise<StreamChannel> {
    const open: StreamChannel = {
      expiration: expirationOf(await this.streams.adopt(stream)),
      channel: await this.connection.channel((error) => (open.failure = error)),
    };
    // A message that reached no queue is confirmed all the same, after it has been returned.
    open.channel.on(
      'return',
      () => (open.failure = new Error('no queue is bound to its exchange')),
    );
    return open;
  }

  private async send(
    open: StreamChannel,
    exchange: string,
    messages: readonly OutgoingMessage[],
  ): Promise<void> {
    const { channel, expiration } = open;
    // `waitForConfirms` would not hear of a message that was turned down before it was called.
    let nack: Error | null = null;
    const onAnswer = (error: Error | null): void => void (nack ??= error);
    for (const [index, { id, body }] of messages.entries()) {
      // amqplib sends nothing until the event loop turns, and the server would idle meanwhile.
      if (index % MESSAGES_PER_TURN === MESSAGES_PER_TURN - 1) await nextTurn();
      const options = {
        persistent: true,
        mandatory: true,
        contentType: CONTENT_TYPE,
        messageId: id,
        expiration,
      };
      channel.publish(exchange, '', Buffer.from(body), options, onAnswer);
    }
    await this.connection.bounded(channel.waitForConfirms());
    const failure = open.failure ?? nack;
    if (failure) throw failure;
  }
}
