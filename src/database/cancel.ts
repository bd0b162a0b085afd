import type { Clock } from '../core/clock.js';
import type { RawClient } from './connection.js';

const LONGEST_WAIT = 2000;

/** The part of `pg`'s wire connection that sends a cancel request. */
interface Wire {
  ssl: unknown;
  sslNegotiation: string;
  stream: { destroy(): void };
  connect(portOrPath: number | string, host?: string): void;
  requestSsl(): void;
  cancel(processId: number, secretKey: number): void;
  on(event: string, listener: () => void): void;
}

/**
 * Asks the server to stop a client's running statement: a closed socket alone is not noticed until
 * the statement ends. The request needs no login or connection slot, and poolers pass it on.
 *
 * `newClient` makes an unconnected client with the same options, so that the request goes the way
 * that the connection went: through the same kind of stream, and inside TLS. It never rejects.
 */
export function cancelStatement(
  client: RawClient,
  newClient: () => RawClient,
  clock: Clock,
): Promise<void> {
  return new Promise<void>((resolve) => {
    const wire = newClient().connection as unknown as Wire;
    const timer = clock.setTimer(finish, LONGEST_WAIT);
    function finish(): void {
      timer.cancel();
      resolve();
      wire.stream.destroy();
    }
    wire.on('error', finish);
    wire.on('end', finish);
    wire.on(wire.ssl ? 'sslconnect' : 'connect', () =>
      wire.cancel(client.processID, client.secretKey),
    );
    if (wire.ssl && wire.sslNegotiation !== 'direct') wire.on('connect', () => wire.requestSsl());
    if (client.host.startsWith('/')) wire.connect(`${client.host}/.s.PGSQL.${client.port}`);
    else wire.connect(client.port, client.host);
    // The pool's `stream` function may throw. The statement then runs on until it finds its socket closed.
  }).catch(() => {});
}
