import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Answer } from '../../wire/problem.js';
import type { Exchange, RequestBody } from '../middleware.js';
import { readBody } from './body.js';
import { type HeaderSource, NodeOutgoing, outgoingOf } from './outgoing.js';
import { withUploads } from './uploads.js';

/** What Express and Fastify both put on their requests. */
export interface NodeRequest {
  readonly ip?: string | undefined;
  readonly originalUrl?: string | undefined;
  readonly body?: unknown;
}

/** An exchange over Node's own request and response. */
export class NodeExchange<Request extends NodeRequest> implements Exchange<Request> {
  readonly response: NodeOutgoing;
  readonly method: string;

  constructor(
    readonly request: Request,
    private readonly incoming: IncomingMessage,
    outgoing: ServerResponse,
    headers: HeaderSource,
    private readonly proceed: () => void,
  ) {
    this.method = incoming.method ?? 'GET';
    this.response = outgoingOf(outgoing) ?? new NodeOutgoing(incoming, outgoing, headers);
  }

  get url(): string {
    return this.request.originalUrl ?? this.incoming.url ?? '/';
  }

  header(name: string): string | undefined {
    const value = this.incoming.headers[name];
    return Array.isArray(value) ? value.join(', ') : value;
  }

  clientAddress(): string | undefined {
    return this.request.ip ?? this.incoming.socket.remoteAddress;
  }

  body(limit: number): RequestBody | Promise<RequestBody> {
    return readBody(this.incoming, withUploads(this.request), limit);
  }

  next(): void {
    this.proceed();
  }

  respond(answer: Answer): void {
    this.response.respond(answer);
  }
}
