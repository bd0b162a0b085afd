import type { JetStreamManager, StreamConfig, StreamInfo } from '@nats-io/jetstream';
import type { Logger } from '../../../core/logger.js';
import { fieldOf } from '../../../core/thrown.js';
import { type Problem, refuseProblems, unless } from '../errors.js';
import { reportRetention } from '../retention.js';
import type { NatsSettings } from './options.js';
import { identityProblem, positive, streamProblems } from './problems.js';

const STREAM_NOT_FOUND = 10059;
const SUBJECTS_OVERLAP = 10065;
const NOT_CLUSTERED = 10074;
/** No suitable peers, and insufficient resources. */
const TOO_FEW_SERVERS: unknown[] = [10005, 10023];
const REPLICAS = 3;
/** JetStream's nanoseconds overflow a little beyond this, at 292 years. */
const LONGEST_AGE = 9e12;

/** Milliseconds in the unit of JetStream's API. */
export const nanoseconds = (milliseconds: number): number => Math.ceil(milliseconds) * 1e6;

type Role = 'subscriber' | 'publisher';
type Limits = Pick<StreamConfig, 'max_age' | 'num_replicas'>;

/** The description records what Trysail set, so a stream that differs from it has been tuned by its operator. */
const signed = (role: Role, { max_age, num_replicas }: Limits) => ({
  max_age,
  num_replicas,
  description: `Set by a Trysail ${role}: max_age ${max_age}, replicas ${num_replicas}`,
});

/** Names, checks and creates JetStream's streams. */
export class Streams {
  private readonly maxAge: number;

  constructor(
    private readonly api: JetStreamManager['streams'],
    private readonly settings: NatsSettings,
    private readonly logger: Logger,
  ) {
    const { age } = settings.retention;
    this.maxAge = age > LONGEST_AGE ? 0 : nanoseconds(age);
  }

  nameOf(stream: string): string {
    return `${this.settings.prefix}_${stream}`;
  }

  subjectOf(stream: string): string {
    return `${this.settings.prefix}.${stream}`;
  }

  async find(stream: string): Promise<StreamInfo | undefined> {
    const info = await unless([STREAM_NOT_FOUND], this.api.info(this.nameOf(stream)));
    if (info) this.refuse(stream, [identityProblem(info.config, this.subjectOf(stream))]);
    return info;
  }

  /** Finds or makes the stream, and refuses one that would lose messages. */
  async ensure(stream: string, role: Role): Promise<StreamInfo> {
    const info = (await this.find(stream)) ?? (await this.create(stream, role));
    this.refuse(stream, streamProblems(info.config));
    return info;
  }

  /**
   * Makes the stream ready for a publisher. It replaces the retention of a subscriber that came first,
   * only ever adds to what another publisher set, and leaves an operator's settings alone.
   */
  async adopt(stream: string): Promise<void> {
    const { retention, replicas } = this.settings;
    const info = await this.ensure(stream, 'publisher');
    let { config } = info;
    const setBy = (role: Role): boolean => config.description === signed(role, config).description;
    // A lone server names no cluster.
    const copies = replicas ?? (info.cluster?.name ? REPLICAS : 1);
    const isLonger = positive(this.maxAge) > positive(config.max_age);
    if (setBy('subscriber') || (setBy('publisher') && isLonger)) {
      // The window in which repeated ids are dropped may not outlast the messages. Zero is the default.
      const limits = signed('publisher', { ...config, max_age: this.maxAge });
      ({ config } = await this.api.update(config.name, { ...limits, duplicate_window: 0 }));
    }
    if (setBy('publisher') && config.num_replicas < copies) {
      const limits = signed('publisher', { ...config, num_replicas: copies });
      ({ config } = await this.api.update(config.name, limits).catch(() => ({ config })));
    }
    const remedy = `Change max_age or replicas on the JetStream stream ${config.name}.`;
    reportRetention(this.logger, retention, {
      stream,
      age: positive(config.max_age) / 1e6,
      remedy,
    });
    if (config.num_replicas >= copies) return;
    const found = { stream, replicas: config.num_replicas, wanted: copies, remedy };
    this.logger.warn(found, 'The stream has fewer copies than it should.');
  }

  /** Asking for three copies is the one way to learn that there is room for them, as through a leaf node. */
  private async create(
    stream: string,
    role: Role,
    copies = this.settings.replicas ?? REPLICAS,
  ): Promise<StreamInfo> {
    const subject = this.subjectOf(stream);
    const limits = signed(role, { max_age: this.maxAge, num_replicas: copies });
    try {
      const name = this.nameOf(stream);
      return await this.api.add({ name, subjects: [subject], storage: 'file', ...limits });
    } catch (error) {
      const code = fieldOf(error, 'code');
      if (this.settings.replicas === undefined && copies > 1) {
        if (code === NOT_CLUSTERED) return this.create(stream, role, 1);
        if (TOO_FEW_SERVERS.includes(code)) return this.create(stream, role, copies - 1);
      }
      const madeMeanwhile = await this.find(stream);
      if (madeMeanwhile) return madeMeanwhile;
      this.refuse(stream, [code === SUBJECTS_OVERLAP && `Another stream takes ${subject}.`]);
      throw error;
    }
  }

  private refuse(stream: string, problems: Problem[]): void {
    refuseProblems(`The JetStream stream ${this.nameOf(stream)}`, problems);
  }
}
