import type { RawClient } from './connection.js';

const LONGEST_WAIT = 2000;

/** The part of `pg`'s wire connection that sends a cancel request. */
interface Wire {
  stream: { destroy(): void };
  connect(portOrPath: number | string, host?: string): void;
  cancel(processId: number, secretKey: number): void;
  on(event: string, listener: () => void): void;
}

/**
 * Asks the server to stop a client's running statement: a closed socket alone is not noticed until
 * the statement ends. The request needs no login or connection slot, and poolers pass it on.
 */
export function cancelStatement(client: RawClient): Promise<void> {
  return new Promise((resolve) => {
    const wire = new (client.connection.constructor as new () => Wire)();
    const timer = setTimeout(finish, LONGEST_WAIT);
    function finish(): void {
      clearTimeout(timer);
      wire.stream.destroy();
      resolve();
    }
    wire.on('error', finish);
    wire.on('end', finish);
    wire.on('connect', () => wire.cancel(client.processID, client.secretKey));
    if (client.host.startsWith('/')) wire.connect(`${client.host}/.s.PGSQL.${client.port}`);
    else wire.connect(client.port, client.host);
  });
}
