import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Inbox } from '../driver.js';
import type { Connection } from './connection.js';

const LARGEST_PREFETCH = 65_535;
/** How far the prefetch may be from the inbox's capacity, either way, before a change is worth its round trips. */
const TOLERANCE = 1.5;
/** Giving messages back marks them as redelivered, which is too dear for less than this. */
const LEAST_OVERFLOW_BYTES = 8_000_000;

/**
 * Consumes from a queue within an inbox's limit. RabbitMQ counts only messages, and a quorum queue only
 * for one consumer, from its start. So a new limit takes a new consumer; the old one's messages stay held.
 */
export class PrefetchWindow {
  private consumer: { tag: string; prefetch: number } | undefined;
  /** Messages that were too large to hold, without their bodies. They go back once no more can come. */
  private overflow: ConsumeMessage[] = [];
  private adjusting = false;

  constructor(
    private readonly connection: Connection,
    private readonly channel: ConfirmChannel,
    private readonly queue: string,
    private readonly inbox: Inbox,
    private readonly receive: (message: ConsumeMessage) => void,
  ) {}

  /** Fits the prefetch to the inbox, in the background. Cheap when it already fits. */
  adjust(): void {
    if (this.adjusting || this.inbox.closed || this.connection.failure) return;
    // While the inbox is over its limit, there is no consumer.
    if (this.consumer ? this.fits(this.consumer.prefetch) : this.inbox.room === 0) return;
    this.adjusting = true;
    (this.consumer ? this.cancel(this.consumer.tag) : this.consume()).then(
      () => {
        this.adjusting = false;
        this.adjust();
      },
      (error: Error) => this.connection.destroy(error),
    );
  }

  /** How many messages wait in the queue. Those already sent here arrive before the answer. */
  async waiting(): Promise<number> {
    return (await this.connection.bounded(this.channel.checkQueue(this.queue))).messageCount;
  }

  close(): Promise<void> {
    return this.connection.closePart(this.channel);
  }

  private get wanted(): number {
    return Math.min(this.inbox.capacity, LARGEST_PREFETCH);
  }

  private fits(prefetch: number): boolean {
    const { wanted } = this;
    return (
      this.overflow.length === 0 && prefetch <= wanted * TOLERANCE && wanted <= prefetch * TOLERANCE
    );
  }

  private async consume(): Promise<void> {
    const { connection, channel, wanted: prefetch } = this;
    await connection.bounded(channel.prefetch(prefetch));
    const consuming = channel.consume(this.queue, (message) => this.take(message));
    this.consumer = { tag: (await connection.bounded(consuming)).consumerTag, prefetch };
  }

  private async cancel(tag: string): Promise<void> {
    await this.connection.bounded(this.channel.cancel(tag));
    this.consumer = undefined;
    for (const message of this.overflow.splice(0)) this.channel.nack(message, false, true);
  }

  private take(message: ConsumeMessage | null): void {
    const { bytes, maxBytes } = this.inbox;
    if (!message) this.connection.destroy(new Error('the queue was deleted'));
    else if (bytes < Math.max(2 * maxBytes, LEAST_OVERFLOW_BYTES)) this.receive(message);
    else this.overflow.push({ ...message, content: Buffer.alloc(0) });
    this.adjust();
  }
}
