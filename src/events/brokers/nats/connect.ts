import { unescape } from 'node:querystring';
import { checkServerIdentity } from 'node:tls';
import type { NatsConnection, NodeConnectionOptions } from '@nats-io/transport-node';
import { loadPeer } from '../../../core/peer.js';
import { hostnameOf, type TlsOptions } from '../connection-options.js';
import { cannotConnect, unavailable } from '../errors.js';
import type { BrokerLink } from '../link.js';
import type { NatsSettings } from './options.js';
import { dropSocket, forgetFutureAttempts, leavingNoSocket } from './sockets.js';

const RECONNECT_WAIT = 500;

/** Connects, and keeps `link` up to date from then on. Only the first connection may fail. */
export async function connect(settings: NatsSettings, link: BrokerLink): Promise<NatsConnection> {
  const nats = await loadPeer('@nats-io/transport-node', () => import('@nats-io/transport-node'));
  const { servers, creds, nkey, timeout } = settings;
  const hosts = servers.map((url) => url.host);
  let connection: NatsConnection | undefined;
  try {
    connection = await leavingNoSocket(() =>
      nats.connect({
        name: 'trysail',
        servers: hosts,
        ...loginOf(settings),
        authenticator: [
          ...(creds ? [nats.credsAuthenticator(Buffer.from(creds))] : []),
          ...(nkey ? [nats.nkeyAuthenticator(Buffer.from(nkey.trim()))] : []),
        ],
        tls: tlsOf(settings) as NodeConnectionOptions['tls'],
        timeout,
        // By default it gives up after ten tries or two refused logins, and pings every two minutes.
        maxReconnectAttempts: -1,
        ignoreAuthErrorAbort: true,
        reconnectDelayHandler() {
          if (connection) forgetFutureAttempts(connection);
          return RECONNECT_WAIT * (1 + Math.random() / 2);
        },
        pingInterval: timeout,
        // Otherwise each publish captures two stacks.
        noAsyncTraces: true,
      }),
    );
    void follow(connection, link);
    return connection;
  } catch (error) {
    throw cannotConnect(`NATS at ${hosts.join(', ')}`, error);
  }
}

function tlsOf({ servers, tls }: NatsSettings): TlsOptions | undefined {
  // The client ignores a URL's scheme, and would go on in plain text.
  if (!tls && !servers.some((url) => url.protocol === 'tls:')) return undefined;
  return {
    // For a server given by its IP address, the client has Node check the name "localhost" instead.
    checkServerIdentity(name, certificate) {
      const names = name === 'localhost' && !tls?.servername ? servers.map(hostnameOf) : [name];
      const mismatches = names.map((expected) => checkServerIdentity(expected, certificate));
      return mismatches.every(Boolean) ? mismatches[0] : undefined;
    },
    ...tls,
  };
}

/** The client does not read credentials from a URL. */
function loginOf({ servers, user, password, token }: NatsSettings): NodeConnectionOptions {
  const url = servers.find((server) => server.username !== '');
  if (token || !url) return { user, pass: password, token };
  const pass = password ?? unescape(url.password);
  return pass ? { user: user ?? unescape(url.username), pass } : { token: unescape(url.username) };
}

async function follow(connection: NatsConnection, link: BrokerLink): Promise<void> {
  for await (const status of connection.status()) {
    if (status.type === 'staleConnection') dropSocket(connection);
    if (status.type === 'reconnect') link.up();
    if (status.type === 'disconnect') link.down(unavailable('The connection to NATS was lost.'));
    if (status.type === 'error') {
      link.environment.logger.error({ err: status.error }, 'The NATS server reported an error.');
    }
  }
}
