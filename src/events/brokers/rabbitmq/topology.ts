import type { ConfirmChannel } from 'amqplib';
import { sleep } from '../../../core/scope.js';
import type { Connection } from './connection.js';
import { copyHistory } from './history.js';
import type { RabbitmqSettings } from './options.js';

const NOT_FOUND = 404;
const RESOURCE_LOCKED = 405;
/** The server refuses a queue with a time to live over ten years, so a longer retention sets none. */
const LONGEST_TTL = 315_360_000_000;

/**
 * Names and creates what a stream needs: a fanout exchange, a quorum queue for each group, and a
 * RabbitMQ stream as its history, since a queue gets only what is published after it is bound.
 */
export class Topology {
  private readonly ensuring = new Map<string, Promise<void>>();

  constructor(
    private readonly connection: Connection,
    private readonly settings: RabbitmqSettings,
  ) {}

  /** The name of both the exchange and the history. */
  nameOf(stream: string): string {
    return `${this.settings.prefix}.${stream}`;
  }

  queueOf(stream: string, group: string): string {
    return `${this.nameOf(stream)}.${group}`;
  }

  /** How many messages wait in a queue, or `undefined` if there is no such queue. */
  async waitingIn(queue: string): Promise<number | undefined> {
    return (await this.unless(NOT_FOUND, (channel) => channel.checkQueue(queue)))?.messageCount;
  }

  /** A queue that exists is left as its operator has set it. */
  ensureStream(stream: string): Promise<void> {
    // A lock belongs to a connection, so callers on this one share a turn.
    const ensuring =
      this.ensuring.get(stream) ??
      this.declareStream(this.nameOf(stream)).finally(() => this.ensuring.delete(stream));
    this.ensuring.set(stream, ensuring);
    return ensuring;
  }

  /** Makes the group's queue and fills it from the history, or waits while another member does. */
  async ensureGroup(stream: string, group: string): Promise<void> {
    await this.ensureStream(stream);
    const queue = this.queueOf(stream, group);
    await this.locked(`${queue}.lock`, () => this.fillGroup(this.nameOf(stream), queue));
  }

  /**
   * Others can see a new history before it can be read, and reading it then costs them their
   * connection. So the exchange is made after it, and whoever finds none waits for the maker.
   */
  private async declareStream(name: string): Promise<void> {
    const isWhole = (await this.hasExchange(name)) && (await this.waitingIn(name)) !== undefined;
    // No group has an empty name, so the lock is no group's queue.
    if (!isWhole) await this.locked(`${name}..lock`, () => this.createStream(name));
    await this.run((channel) => channel.bindQueue(name, name, ''));
  }

  private async createStream(name: string): Promise<void> {
    const { retention } = this.settings;
    const settings = {
      'x-queue-type': 'stream',
      // Only whole segments expire, and the default of 500 MB would outlive any retention.
      'x-stream-max-segment-size-bytes': 20_000_000,
      ...(retention && { 'x-max-age': `${Math.ceil(retention / 1000)}s` }),
    };
    const exists = (await this.waitingIn(name)) !== undefined;
    await this.run(async (channel) => {
      if (!exists) await channel.assertQueue(name, { durable: true, arguments: settings });
      await channel.assertExchange(name, 'fanout', { durable: true });
    });
  }

  /** An exclusive queue serves as a lock: it goes when its owner's connection does. */
  private async locked(lock: string, work: () => Promise<void>): Promise<void> {
    const take = (channel: ConfirmChannel) =>
      channel.assertQueue(lock, { exclusive: true, durable: false });
    while (!(await this.unless(RESOURCE_LOCKED, take))) await sleep(this.settings.clock, 25);
    // If this fails the connection is gone, and the lock with it.
    const free = () => this.run((channel) => channel.deleteQueue(lock)).catch(() => {});
    await work().finally(free);
  }

  private async hasExchange(name: string): Promise<boolean> {
    return (await this.unless(NOT_FOUND, (channel) => channel.checkExchange(name))) !== undefined;
  }

  private async fillGroup(exchange: string, queue: string): Promise<void> {
    const { retention } = this.settings;
    const settings = {
      'x-queue-type': 'quorum',
      // From version 4, a message that is given back 20 times is otherwise dropped.
      'x-delivery-limit': 1_000_000_000,
      ...(retention && retention <= LONGEST_TTL && { 'x-message-ttl': Math.ceil(retention) }),
    };
    // This exchange carries nothing. It records that the copy finished, so that a crash repeats it.
    const filled = `${queue}.filled`;
    const exists = (await this.waitingIn(queue)) !== undefined;
    await this.run(async (channel) => {
      if (!exists) {
        await channel.deleteExchange(filled);
        await channel.assertQueue(queue, { durable: true, arguments: settings });
      }
      await channel.bindQueue(queue, exchange, '');
    });
    if (await this.hasExchange(filled)) return;
    await copyHistory(this.connection, exchange, queue);
    await this.run((channel) =>
      channel.assertExchange(filled, 'fanout', { durable: true, internal: true }),
    );
  }

  private run<Result>(work: (channel: ConfirmChannel) => Promise<Result>): Promise<Result> {
    return this.connection.onSpareChannel((channel) => this.connection.bounded(work(channel)));
  }

  private unless<Result>(
    code: number,
    work: (channel: ConfirmChannel) => Promise<Result>,
  ): Promise<Result | undefined> {
    return this.run(work).catch((error: { code?: unknown }) => {
      if (error.code !== code) throw error;
      return undefined;
    });
  }
}
