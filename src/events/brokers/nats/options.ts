import type { Duration } from '../../../core/duration.js';
import type { EnvironmentOptions } from '../../../core/environment.js';
import {
  integer,
  optional,
  positiveDuration,
  type Rule,
  rule,
  type Settings,
  withDefault,
} from '../../../core/options.js';
import { nameRule } from '../../limits.js';
import { readServerUrl, secretRule, serverRules, type TlsOptions } from '../connection-options.js';

/** What `natsBroker` takes. */
export interface NatsBrokerOptions extends EnvironmentOptions {
  /** `nats://host:4222` or `tls://…`, with `user:password@` or `token@` if needed; several with commas or in a list. */
  servers: string | readonly string[];
  user?: string | undefined;
  password?: string | undefined;
  token?: string | undefined;
  /** The text of a `.creds` file, which holds a JWT and its seed. */
  creds?: string | undefined;
  /** The seed of an NKey. */
  nkey?: string | undefined;
  /** Insists on TLS. Default: on for `tls://`, and otherwise used if the server offers it. */
  tls?: true | (TlsOptions & { handshakeFirst?: boolean }) | undefined;
  /** Starts each subject and JetStream stream name, so that systems can share a server. Default: `'trysail'`. */
  prefix?: string | undefined;
  /** The JetStream domain, when reached through a leaf node. Default: the local one. */
  domain?: string | undefined;
  /** How long the streams that this publishes to keep messages, or `false` for ever. Default: `'7d'`. */
  retention?: Duration | false | undefined;
  /** How many servers hold each of those streams. Default: 3, or as many as there are. */
  replicas?: number | undefined;
  /** How long to wait for the server to connect or answer. Default: `'5s'`. */
  timeout?: Duration | undefined;
}

const servers: Rule<URL[]> = (value, label) => {
  const given = rule<string | unknown[]>(
    "a URL such as 'nats://localhost:4222', or a list of them",
    (urls) => typeof urls === 'string' || (Array.isArray(urls) && urls.length > 0),
  )(value, label);
  const urls = typeof given === 'string' ? given.split(',') : given;
  return urls.map((url) => readServerUrl(url, label, ['nats', 'tls']));
};

export const natsRules = {
  servers,
  token: optional(secretRule),
  creds: optional(secretRule),
  nkey: optional(secretRule),
  domain: optional(nameRule),
  replicas: optional(integer(1)),
  timeout: withDefault(positiveDuration, '5s'),
  ...serverRules,
};

export type NatsSettings = Settings<typeof natsRules>;
