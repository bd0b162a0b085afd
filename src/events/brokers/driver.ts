import { Emitter } from '../../core/emitter.js';
import { type Environment } from '../../core/environment.js';
import { TrysailError } from '../../core/errors.js';
import { groupBy } from '../../core/group-by.js';
import { throttled } from '../../core/logger.js';
import { callback, integer, positiveDuration, readOptions } from '../../core/options.js';
import { detached } from '../../core/request-deadline.js';
import { messageOf } from '../../core/thrown.js';
import { nameRule } from '../limits.js';
import type {
  Broker,
  BrokerEvents,
  OutgoingMessage,
  SubscribeOptions,
  Subscription,
} from './broker.js';
import { BrokerError, unavailable } from './errors.js';
import { Inbox } from './inbox.js';

/** What is particular to one kind of broker. Its arguments have been checked. */
export interface Driver {
  publish(stream: string, messages: readonly OutgoingMessage[]): Promise<void>;
  /** Fills the inbox until closed. The inbox is closed first, so its settlements only need flushing. */
  subscribe(inbox: Inbox): Promise<Subscription>;
  backlog(stream: string, group: string): Promise<number>;
  hasBeginning(stream: string): Promise<boolean>;
  close(): Promise<void>;
}

/** A broker's connection as its users see it: drivers report each change, and repeats are dropped. */
export class Link {
  connected = true;
  readonly emitter: Emitter<BrokerEvents>;

  /** Its logger is throttled. */
  readonly environment: Environment;

  constructor(
    readonly system: string,
    { clock, logger }: Environment,
  ) {
    this.environment = { clock, logger: throttled(logger, clock) };
    this.emitter = new Emitter(logger);
  }

  down(error: unknown): void {
    if (!this.connected) return;
    this.connected = false;
    this.environment.logger.warn(
      { err: error, broker: this.system },
      'Lost the broker. Reconnecting.',
    );
    this.emitter.emit('disconnected', { error });
  }

  up(): void {
    if (this.connected) return;
    this.connected = true;
    this.environment.logger.info({ broker: this.system }, 'Reconnected to the broker.');
    this.emitter.emit('reconnected', {});
  }

  reportDiscarded(lost: { stream: string; group: string; count: number }): void {
    const message = 'The broker discarded messages that a group had not acknowledged.';
    this.environment.logger.error({ ...lost, broker: this.system }, message);
  }
}

const subscribeRules = {
  stream: nameRule,
  group: nameRule,
  prefetch: integer(1),
  ackTimeout: positiveDuration,
  onMessages: callback<SubscribeOptions['onMessages']>(),
};

/** Adds what every broker does alike: checking names, counting, wrapping errors and closing in order. */
export function createBroker(link: Link, driver: Driver): Broker {
  const { system, emitter, environment } = link;
  const counts = { published: 0, delivered: 0, unsettled: 0 };
  const subscriptions = new Set<Promise<Subscription>>();
  let closed: Promise<void> | undefined;

  async function attempt<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    if (closed) {
      const details = { code: 'BROKER_CLOSED', outcome: 'not-run' } as const;
      throw new BrokerError(`Cannot ${what}: the broker has been closed.`, details);
    }
    try {
      return await work();
    } catch (error) {
      if (error instanceof BrokerError) throw error;
      if (error instanceof TrysailError && error.outcome === 'refused') throw error;
      throw unavailable(`The ${system} broker could not ${what}: ${messageOf(error)}`, error);
    }
  }

  async function open(inbox: Inbox, forget: () => void): Promise<Subscription> {
    const feed = await attempt(`subscribe to ${inbox.options.stream}`, () =>
      driver.subscribe(inbox),
    );
    let ended: Promise<void> | undefined;
    const close = (): Promise<void> => {
      inbox.close();
      return feed.close().finally(forget);
    };
    // The subscriber has the rest of this turn of the event loop to set a limit.
    setImmediate(() => inbox.start());
    return { limit: (limit) => inbox.limit(limit), close: () => (ended ??= close()) };
  }

  async function close(): Promise<void> {
    await Promise.allSettled([...subscriptions].map(async (opening) => (await opening).close()));
    await driver.close();
  }

  const streamName = (stream: string): string => nameRule(stream, "A stream's name");
  return {
    async publish(messages) {
      const streams = [...groupBy(messages, 'stream')];
      for (const [stream] of streams) streamName(stream);
      for (const [stream, batch] of streams) {
        await attempt(`publish to ${stream}`, () => driver.publish(stream, batch));
        counts.published += batch.length;
      }
    },
    async subscribe(options) {
      const inbox = new Inbox(
        readOptions('subscribe', options, subscribeRules),
        environment,
        counts,
      );
      const forget = (): void => void subscriptions.delete(opening);
      const opening: Promise<Subscription> = detached(() => open(inbox, forget));
      subscriptions.add(opening);
      opening.catch(forget);
      return opening;
    },
    backlog: (stream, group) =>
      attempt('count a backlog', () =>
        driver.backlog(streamName(stream), nameRule(group, "A group's name")),
      ),
    hasBeginning: (stream) =>
      attempt('inspect a stream', () => driver.hasBeginning(streamName(stream))),
    on: (name, listener) => emitter.on(name, listener),
    stats: () => ({ system, connected: link.connected && !closed, ...counts }),
    close: () => (closed ??= close()),
  };
}
