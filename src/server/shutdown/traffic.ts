import type { Server as HttpServer, IncomingMessage, ServerResponse } from 'node:http';
import type { Http2SecureServer, Http2Server, Http2ServerResponse } from 'node:http2';
import type { Server as NetServer, Socket } from 'node:net';
import { type TLSSocket, Server as TlsServer } from 'node:tls';
import type { Clock } from '../../core/clock.js';
import { Orphans } from './orphans.js';
import { Sessions } from './sessions.js';

/** A server from `node:http`, `node:https` or `node:http2`. */
export type WebServer = HttpServer | Http2Server | Http2SecureServer;

/** An HTTP/2 server has these only if it takes HTTP/1 too, and then not on every version of Node. */
export type AnyServer = NetServer &
  Partial<Pick<HttpServer, 'closeAllConnections' | 'closeIdleConnections'>>;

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
  private readonly orphans: Orphans;
  private readonly sessions: Sessions;
  private closing = false;

  /** A handler without a client is waited for until `orphanTimeout` has passed. */
  constructor(server: AnyServer, clock: Clock, orphanTimeout: number) {
    this.orphans = new Orphans(clock, orphanTimeout);
    this.sessions = new Sessions(this.orphans);
    server.on('connection', () => this.accepted++);
    server.on('session', (session) => this.sessions.add(session));
    if (server instanceof TlsServer) {
      server.on('secureConnection', (socket: TLSSocket) => {
        if (socket.alpnProtocol !== 'h2') this.connectionOf(socket);
      });
    } else if (!('updateSettings' in server)) {
      server.on('connection', (socket) => this.connectionOf(socket));
    }
    server.prependListener(
      'request',
      (request: IncomingMessage, response: ServerResponse | Http2ServerResponse) =>
        request.httpVersionMajor === 2
          ? this.sessions.track(response as Http2ServerResponse)
          : this.track(request, response as ServerResponse),
    );
  }

  get connections(): number {
    return this.open.size + this.sessions.size;
  }

  /** Requests whose client still waits. */
  get awaited(): number {
    return [...this.open.values()].reduce(
      (sum, { responses }) => sum + responses.length,
      this.sessions.awaited,
    );
  }

  /** Requests whose client has left, and whose handler has yet to answer. */
  get orphaned(): number {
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
    this.sessions.close();
    for (const [socket, connection] of this.open) {
      const bytes = socket.bytesRead + socket.bytesWritten;
      const idle = connection.responses.length === 0;
      if (idle && connection.idleAt === bytes) socket.destroy();
      connection.idleAt = idle ? bytes : undefined;
    }
  }

  closeAll(): void {
    this.sessions.destroy();
    for (const socket of this.open.keys()) socket.destroy();
  }

  private connectionOf(socket: Socket): Connection {
    const known = this.open.get(socket);
    if (known) return known;
    const connection: Connection = { responses: [], idleAt: undefined };
    this.open.set(socket, connection);
    socket.prependOnceListener('close', () => {
      this.open.delete(socket);
      for (const response of connection.responses) this.orphans.add(response);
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
}

function keepAlive(response: ServerResponse | undefined, keep: boolean): void {
  if (response && !response.headersSent) response.shouldKeepAlive = keep;
}
