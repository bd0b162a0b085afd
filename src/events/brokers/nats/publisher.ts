import type { JetStreamClient } from '@nats-io/jetstream';
import { sleep } from '../../../core/scope.js';
import { causesOf, fieldOf, messageOf } from '../../../core/thrown.js';
import type { OutgoingMessage } from '../broker.js';
import { messageRefused } from '../errors.js';
import type { BrokerLink } from '../link.js';
import type { Streams } from './streams.js';

const MESSAGE_TOO_LARGE = 10054;
const RETRY_AFTER = 100;

/** Publishes to streams that it has seen to exist: a plain subscriber on the subject would hide that one does not. */
export class Publisher {
  private readonly adopted = new Map<string, Promise<void>>();

  constructor(
    private readonly client: JetStreamClient,
    private readonly streams: Streams,
    private readonly link: BrokerLink,
    private readonly timeout: number,
  ) {
    // The server that comes back may have lost its data.
    link.emitter.on('disconnected', () => this.adopted.clear());
  }

  async publish(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    try {
      await (this.adopted.get(stream) ?? this.adopt(stream));
      await this.sendOnceServed(stream, messages);
    } catch (error) {
      if (
        fieldOf(error, 'code') === MESSAGE_TOO_LARGE ||
        messageOf(error).includes('max_payload')
      ) {
        const reason = "it is over the server's max_payload or the stream's max_msg_size";
        throw messageRefused(reason, error);
      }
      this.adopted.delete(stream);
      throw error;
    }
  }

  private adopt(stream: string): Promise<void> {
    const adopting = this.streams.adopt(stream).catch((err: unknown) => {
      if (!causesOf(err).some(isForbidden)) throw err;
      const message = "This login may not check or change the stream's settings.";
      this.link.environment.logger.warn({ err, stream }, message);
    });
    this.adopted.set(stream, adopting);
    return adopting;
  }

  /** Nothing listens on the subject of a stream that has been deleted, or is electing a leader. */
  private async sendOnceServed(
    stream: string,
    messages: readonly OutgoingMessage[],
  ): Promise<void> {
    const { clock } = this.link.environment;
    const deadline = clock.now() + this.timeout;
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.send(stream, messages);
      } catch (error) {
        if (!isUnanswered(error)) throw error;
        if (clock.now() > deadline) throw new Error('no server leads the stream', { cause: error });
      }
      await (attempt === 1 ? this.adopt(stream) : sleep(clock, RETRY_AFTER));
    }
  }

  private async send(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    const [name, subject] = [this.streams.nameOf(stream), this.streams.subjectOf(stream)];
    const acks = await Promise.all(
      messages.map(({ id, body }) => this.client.publish(subject, body, { msgID: id })),
    );
    if (acks.some((ack) => ack.stream !== name)) {
      throw new Error(`something other than the stream ${name} answered on ${subject}`);
    }
    // A first message may mean that a subscriber has made the stream again, with its own retention.
    if (acks[0]?.seq === 1) await this.adopt(stream);
  }
}

/** The JetStream client renames "no responders" only when it is of the same version as the transport. */
function isUnanswered(error: unknown): boolean {
  const failure = error as Error & { isNoResponders?: () => boolean };
  return failure.name === 'JetStreamNotEnabled' || failure.isNoResponders?.() === true;
}

const isForbidden = (error: unknown): boolean =>
  fieldOf(error, 'name') === 'PermissionViolationError';
