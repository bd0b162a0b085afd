// The NATS client waits for its last write before it lets go of a socket, which a silent server
// makes a wait without end, and it forgets a socket that the server has not yet greeted.
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import type { NatsConnection } from '@nats-io/transport-node';

/** What the client keeps on a connection but leaves out of its types. */
interface Internals {
  protocol: {
    transport: { socket?: Socket; discard(): void };
    servers: { getServers(): { lastConnect: number }[] };
  };
}

const transportOf = (connection: NatsConnection) =>
  (connection as unknown as Internals).protocol.transport;

/** Drops the socket in use, whatever it has yet to write. An open connection then reconnects. */
export function dropSocket(connection: NatsConnection): void {
  transportOf(connection).socket?.destroy();
}

/** The client waits by the wall clock from its last attempt, so a clock set back an hour would make it wait an hour. */
export function forgetFutureAttempts(connection: NatsConnection): void {
  for (const server of (connection as unknown as Internals).protocol.servers.getServers()) {
    server.lastConnect = Math.min(server.lastConnect, Date.now());
  }
}

/** Closes a connection, along with any attempt to reconnect. With a silent server it needs `dropSocket` to end. */
export async function closeConnection(connection: NatsConnection): Promise<void> {
  await connection.close();
  transportOf(connection).discard();
}

/** Destroys the sockets that `open` has made if it fails, when there is no connection to reach them by. */
export async function leavingNoSocket<Opened>(open: () => Promise<Opened>): Promise<Opened> {
  const opening = new AsyncLocalStorage<Socket[]>();
  const sockets: Socket[] = [];
  const note = (made: unknown): void =>
    void opening.getStore()?.push((made as { socket: Socket }).socket);
  subscribe('net.client.socket', note);
  try {
    return await opening.run(sockets, open);
  } catch (error) {
    for (const socket of sockets) socket.destroy();
    throw error;
  } finally {
    unsubscribe('net.client.socket', note);
    opening.disable();
  }
}
