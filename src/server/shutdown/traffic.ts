import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { Clock } from '../../core/clock.js';

interface Connection {
  /** Responses not yet sent in full, oldest first. There are several only if the client pipelines. */
  readonly responses: ServerResponse[];
  /** The bytes that had passed either way when it was last found idle. */
  idleAt: number | undefined;
}

/** A server's connections, and the requests that it has in hand. */
export class Traffic {
  /** How many connections there have been. */
  accepted = 0;
  private readonly open = new Map<Socket, Connection>();
  /** Responses whose client left before they began, and when. Their handlers may be at work still. */
  private readonly orphans = new Map<ServerResponse, number>();
  private closing = false;

  constructor(
    server: Server,
    private readonly clock: Clock,
    /** After this long, a handler without a client is taken to have given up. */
    private readonly patience: number,
  ) {
    server.on('connection', () => this.accepted++);
    const opened = server instanceof TlsServer ? 'secureConnection' : 'connection';
    server.on(opened, (socket: Socket) => this.connectionOf(socket));
    server.prependListener('request', (request, response) => this.track(request, response));
  }

  get connections(): number {
    return this.open.size;
  }

  /** Requests whose client still waits. */
  get awaited(): number {
    return [...this.open.values()].reduce((sum, { responses }) => sum + responses.length, 0);
  }

  /** Requests whose client has left, and whose handler has yet to answer. */
  get orphaned(): number {
    for (const [response, since] of this.orphans) {
      if (this.isOver(response, since)) this.orphans.delete(response);
    }
    return this.orphans.size;
  }

  /** From now on each connection's last response says `Connection: close`, so that no request races the close. */
  stopKeepingAlive(): void {
    this.closing = true;
    for (const { responses } of this.open.values()) keepAlive(responses.at(-1), false);
  }

  /**
   * Closes connections that have been silent since the last call. Node's `closeIdleConnections`
   * would also cut one whose request is on its way, or whose response a slow client is still reading.
   */
  closeIdle(): void {
    for (const [socket, connection] of this.open) {
      const bytes = socket.bytesRead + socket.bytesWritten;
      const idle = connection.responses.length === 0;
      if (idle && connection.idleAt === bytes) socket.destroy();
      connection.idleAt = idle ? bytes : undefined;
    }
  }

  closeAll(): void {
    for (const socket of this.open.keys()) socket.destroy();
  }

  private connectionOf(socket: Socket): Connection {
    const known = this.open.get(socket);
    if (known) return known;
    const connection: Connection = { responses: [], idleAt: undefined };
    this.open.set(socket, connection);
    socket.prependOnceListener('close', () => {
      this.open.delete(socket);
      for (const response of connection.responses) this.adopt(response);
    });
    return connection;
  }

  private track({ socket }: IncomingMessage, response: ServerResponse): void {
    const { responses } = this.connectionOf(socket);
    if (this.closing) {
      keepAlive(responses.at(-1), true);
      keepAlive(response, false);
    }
    responses.push(response);
    response.on('finish', () => responses.shift());
  }

  private adopt(response: ServerResponse): void {
    // Dropping those at the front that are over keeps the map as small as the recent disconnects.
    for (const [oldest, since] of this.orphans) {
      if (!this.isOver(oldest, since)) break;
      this.orphans.delete(oldest);
    }
    if (!response.headersSent) this.orphans.set(response, this.clock.now());
  }

  private isOver(response: ServerResponse, since: number): boolean {
    return (
      response.headersSent || response.writableEnded || this.clock.now() - since >= this.patience
    );
  }
}

function keepAlive(response: ServerResponse | undefined, keep: boolean): void {
  if (response && !response.headersSent) response.shouldKeepAlive = keep;
}
