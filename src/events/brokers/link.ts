import { Emitter } from '../../core/emitter.js';
import {
  type Environment,
  type EnvironmentOptions,
  environmentRules,
} from '../../core/environment.js';
import { throttled } from '../../core/logger.js';
import { readOptions, text } from '../../core/options.js';
import type { BrokerEvents } from './broker.js';

/** A broker's connection as its users see it. Its driver reports each change, and repeats are dropped. */
export class BrokerLink {
  /** The broker's name in `stats()` and in logs. */
  readonly system: string;
  connected = true;
  /** @internal */
  readonly emitter: Emitter<BrokerEvents>;
  /** @internal Its logger is throttled. */
  readonly environment: Environment;

  constructor(system: string, options?: EnvironmentOptions) {
    const { clock, logger } = readOptions('BrokerLink', options, environmentRules);
    this.system = text(system, "BrokerLink's first argument");
    this.environment = { clock, logger: throttled(logger, clock) };
    this.emitter = new Emitter(logger);
  }

  /** Says that the connection was lost. */
  down(error: unknown): void {
    if (!this.connected) return;
    this.connected = false;
    this.environment.logger.warn(
      { err: error, broker: this.system },
      'Lost the broker. Reconnecting.',
    );
    this.emitter.emit('disconnected', { error });
  }

  /** Says that it is back. */
  up(): void {
    if (this.connected) return;
    this.connected = true;
    this.environment.logger.info({ broker: this.system }, 'Reconnected to the broker.');
    this.emitter.emit('reconnected', {});
  }

  /** Logs that the retention took messages before a group had read them. */
  reportDiscarded(lost: { stream: string; group: string; count: number }): void {
    const message = 'The broker discarded messages that a group had not acknowledged.';
    this.environment.logger.error({ ...lost, broker: this.system }, message);
  }
}
