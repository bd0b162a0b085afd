import type { Duration } from '../../../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../../../core/environment.js';
import {
  optional,
  positiveDuration,
  type Rule,
  type Settings,
  text,
  withDefault,
} from '../../../core/options.js';
import { nameRule } from '../../limits.js';
import { readServerUrl, secretRule, type TlsOptions, tlsRule } from '../connection-options.js';
import { retentionRule } from '../retention.js';

/** What `rabbitmqBroker` takes. */
export interface RabbitmqBrokerOptions extends EnvironmentOptions {
  /** `amqp://user:password@host:5672/vhost`, or `amqps://…` for TLS. */
  url: string;
  /** Default: the URL's, or else `guest`. */
  user?: string | undefined;
  /** Default: the URL's, or else `guest`. */
  password?: string | undefined;
  /** Insists on TLS, whatever the URL's scheme. Default: on for `amqps://`. */
  tls?: true | TlsOptions | undefined;
  /** Starts each exchange and queue name, so that systems can share a virtual host. Default: `'trysail'`. */
  prefix?: string | undefined;
  /** How long the streams that this publishes to keep messages, or `false` for ever. Default: `'7d'`. */
  retention?: Duration | false | undefined;
  /** How long to wait for the server to connect or answer. Default: `'10s'`. */
  timeout?: Duration | undefined;
}

const url: Rule<URL> = (value, label) => readServerUrl(value, label, ['amqp', 'amqps']);

export const rabbitmqRules = {
  url,
  user: optional(text),
  password: optional(secretRule),
  tls: optional(tlsRule),
  prefix: withDefault(nameRule, 'trysail'),
  retention: retentionRule,
  timeout: withDefault(positiveDuration, '10s'),
  ...environmentRules,
};

export type RabbitmqSettings = Settings<typeof rabbitmqRules>;
