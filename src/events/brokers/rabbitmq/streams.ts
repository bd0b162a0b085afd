import { refuseProblems } from '../errors.js';
import { reportRetention } from '../retention.js';
import type { Connection } from './connection.js';
import { historyIsEmpty } from './history.js';
import type { Locks } from './locks.js';
import type { RabbitmqSettings } from './options.js';
import { argumentsOf, type QueueArguments } from './queue-arguments.js';

const DAY = 86_400_000;
const AGE_UNITS: Record<string, number> = {
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  D: DAY,
  M: 30 * DAY,
  Y: 365 * DAY,
};
/** The server refuses a time to live over ten years, so a longer retention sets none. */
const LONGEST_TTL = 315_360_000_000;

/** The `expiration` of a message that is to be kept for `age` milliseconds. */
export const expirationOf = (age: number): string | undefined =>
  age <= LONGEST_TTL ? String(Math.ceil(age)) : undefined;

/**
 * Names and creates what a stream needs: a fanout exchange, and a RabbitMQ stream as its history, since
 * a queue gets only what is published after it is bound. A history that exists is left as its operator set it.
 */
export class Streams {
  private readonly wanted: QueueArguments;

  constructor(
    private readonly connection: Connection,
    private readonly locks: Locks,
    private readonly settings: RabbitmqSettings,
  ) {
    const { age } = settings.retention;
    this.wanted = {
      'x-queue-type': 'stream',
      // Only whole segments expire, and the default of 500 MB would outlive any retention.
      'x-stream-max-segment-size-bytes': 20_000_000,
      'x-max-age': age < Infinity ? `${Math.ceil(age / 1000)}s` : undefined,
    };
  }

  /** The name of both the exchange and the history. */
  nameOf(stream: string): string {
    return `${this.settings.prefix}.${stream}`;
  }

  /** Runs `work` while the stream is there, with how long its history keeps messages. */
  read<Result>(stream: string, work: (age: number) => Promise<Result>): Promise<Result> {
    return this.ensure(this.nameOf(stream), 'subscriber', work);
  }

  /** Makes the stream ready for a publisher, and says how long groups are to keep its messages. */
  async adopt(stream: string): Promise<number> {
    const { retention, logger } = this.settings;
    const age = await this.ensure(this.nameOf(stream), 'publisher', async (found) => found);
    const remedy = `Set a max-age policy on the queue ${this.nameOf(stream)}, or delete it.`;
    reportRetention(logger, retention, { stream, age, remedy });
    return Math.max(age, retention.age);
  }

  /**
   * Others can see a new history before it can be read, and reading it then costs them their connection.
   * So the exchange is made after it, and whoever finds none, or a provisional history, takes the lock.
   */
  private async ensure<Result>(
    name: string,
    role: 'subscriber' | 'publisher',
    work: (age: number) => Promise<Result>,
  ): Promise<Result> {
    const { connection } = this;
    const finish = async (): Promise<Result> => {
      const age = await this.ageOf(name);
      await connection.run((channel) => channel.bindQueue(name, name, ''));
      return work(age);
    };
    // This exchange carries nothing. It records that only subscribers have had a say in the retention.
    // No group has an empty name, so neither it nor the lock is a group's.
    const provisional = `${name}..provisional`;
    const isWhole = (await connection.hasExchange(name)) && (await connection.hasQueue(name));
    if (isWhole && !(await connection.hasExchange(provisional))) return finish();

    return this.locks.hold(`${name}..lock`, async () => {
      const takesOver = role === 'publisher' && (await connection.hasExchange(provisional));
      if (takesOver) await this.deleteIfUnfit(name);
      const exists = await connection.hasQueue(name);
      await connection.run(async (channel) => {
        if (!exists && role === 'subscriber') {
          await channel.assertExchange(provisional, 'fanout', { durable: true, internal: true });
        }
        if (!exists) await channel.assertQueue(name, { durable: true, arguments: this.wanted });
        await channel.assertExchange(name, 'fanout', { durable: true });
      });
      const result = await finish();
      if (takesOver) await connection.run((channel) => channel.deleteExchange(provisional));
      return result;
    });
  }

  /** A queue's arguments cannot be changed, but one that holds no message can be made again. */
  private async deleteIfUnfit(name: string): Promise<void> {
    const { connection, wanted } = this;
    if (!(await connection.hasQueue(name))) return;
    const found = await argumentsOf(connection, name, wanted);
    if (found && found['x-max-age'] === wanted['x-max-age']) return;
    if (!(await historyIsEmpty(connection, name))) return;
    await connection.run((channel) => channel.deleteQueue(name));
  }

  private async ageOf(name: string): Promise<number> {
    const found = (await argumentsOf(this.connection, name, this.wanted)) ?? this.wanted;
    refuseProblems(`The queue ${name}`, [
      found['x-queue-type'] !== 'stream' &&
        'It is not a stream, so it belongs to someone else. Choose another prefix or stream name.',
    ]);
    const [, amount, unit = ''] = /^(\d+)(\w)$/.exec(String(found['x-max-age'])) ?? [];
    return Number(amount) * (AGE_UNITS[unit] ?? 0) || Infinity;
  }
}
