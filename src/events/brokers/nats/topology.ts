import type { ConsumerInfo, JetStreamManager, StreamInfo } from '@nats-io/jetstream';
import type { SubscribeOptions } from '../broker.js';
import type { NatsSettings } from './options.js';

const STREAM_NOT_FOUND = 10059;
const CONSUMER_NOT_FOUND = 10014;

/** Milliseconds in the unit of JetStream's API. */
export const nanoseconds = (milliseconds: number): number => Math.ceil(milliseconds) * 1e6;

/** Names and creates JetStream's streams and consumers. */
export class Topology {
  constructor(
    private readonly manager: JetStreamManager,
    private readonly settings: NatsSettings,
  ) {}

  subjectOf(stream: string): string {
    return `${this.settings.prefix}.${stream}`;
  }

  pullSubjectOf({ stream, group }: SubscribeOptions): string {
    const { domain } = this.settings;
    return `$JS.${domain ? `${domain}.` : ''}API.CONSUMER.MSG.NEXT.${this.nameOf(stream)}.${group}`;
  }

  findStream(stream: string): Promise<StreamInfo | undefined> {
    return this.manager.streams.info(this.nameOf(stream)).catch(unlessMissing);
  }

  findGroup(stream: string, group: string): Promise<ConsumerInfo | undefined> {
    return this.manager.consumers.info(this.nameOf(stream), group).catch(unlessMissing);
  }

  /** A stream that exists is left as its operator has set it. */
  async ensureStream(stream: string): Promise<void> {
    if (await this.findStream(stream)) return;
    const { retention, replicas } = this.settings;
    await this.manager.streams
      .add({
        name: this.nameOf(stream),
        subjects: [this.subjectOf(stream)],
        storage: 'file',
        max_age: retention === false ? 0 : nanoseconds(retention),
        num_replicas: replicas,
      })
      .catch(async (error: unknown) => {
        if (!(await this.findStream(stream))) throw error;
      });
  }

  async ensureGroup({ stream, group, ackTimeout }: SubscribeOptions): Promise<void> {
    await this.ensureStream(stream);
    // Each member limits what it holds. A limit for the group would let a frozen member stop the rest.
    const limits = { ack_wait: nanoseconds(ackTimeout), max_ack_pending: -1 };
    const name = this.nameOf(stream);
    const known = await this.findGroup(stream, group);
    if (known?.config.ack_wait === limits.ack_wait) return;
    if (known) {
      await this.manager.consumers.update(name, group, limits);
      return;
    }
    await this.manager.consumers
      .add(name, { durable_name: group, ack_policy: 'explicit', deliver_policy: 'all', ...limits })
      .catch(async (error: unknown) => {
        if (!(await this.findGroup(stream, group))) throw error;
      });
  }

  private nameOf(stream: string): string {
    return `${this.settings.prefix}_${stream}`;
  }
}

function unlessMissing(error: { code?: unknown }): undefined {
  if (error.code !== STREAM_NOT_FOUND && error.code !== CONSUMER_NOT_FOUND) throw error;
}
