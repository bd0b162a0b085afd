import type { Duration } from '../../../core/duration.js';
import type { EnvironmentOptions } from '../../../core/environment.js';
import { positiveDuration, type Rule, type Settings, withDefault } from '../../../core/options.js';
import { readServerUrl, serverRules, type TlsOptions } from '../connection-options.js';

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

export const rabbitmqRules = { url, timeout: withDefault(positiveDuration, '10s'), ...serverRules };

export type RabbitmqSettings = Settings<typeof rabbitmqRules>;
