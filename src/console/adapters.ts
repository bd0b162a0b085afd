import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { parseJson, readJsonBody } from './body.js';
import type { Header } from './gate.js';
import type { Serve, Visit } from './serve.js';

/** The parts of Fastify's request that the console uses. */
export interface FastifyRequestLike {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: unknown;
}

/** The parts of Fastify's reply that the console uses. */
export interface FastifyReplyLike {
  code(status: number): unknown;
  header(name: string, value: unknown): unknown;
  send(body: unknown): unknown;
}

/** The parts of Hono's context that the console uses. */
export interface HonoContextLike {
  req: { raw: Request; text(): Promise<string> };
}

/** One console, as a route handler for each framework. Give it every method of one path. */
export interface ConsoleHandlers {
  /** For Express, Nest's Express platform and `node:http`. */
  readonly node: (request: IncomingMessage, response: ServerResponse) => void;
  readonly fastify: (request: FastifyRequestLike, reply: FastifyReplyLike) => Promise<unknown>;
  readonly hono: (context: HonoContextLike) => Promise<Response>;
}

// HTTP/2 names the host in a pseudo-header.
const headerOf =
  (headers: IncomingHttpHeaders): Header =>
  (name) =>
    (headers[name] ?? (name === 'host' ? headers[':authority'] : undefined))?.toString();

export function handlersOf(
  serve: Serve,
  authorize: (request: unknown, wantsData: boolean) => ReturnType<Visit['authorize']>,
): ConsoleHandlers {
  const answer = (request: unknown, visit: Omit<Visit, 'authorize'>): ReturnType<Serve> =>
    serve({ ...visit, authorize: (wantsData) => authorize(request, wantsData) });

  return {
    node(request: IncomingMessage & { body?: unknown }, response) {
      const { method = 'GET', url = '', headers } = request;
      const body = async (): Promise<unknown> =>
        // The app's own JSON parser may have had the body first.
        request.readableEnded
          ? request.body
          : readJsonBody(request.iterator({ destroyOnReturn: false }));
      void answer(request, { method, url, header: headerOf(headers), body }).then((sent) => {
        // The app may have answered meanwhile, as on a timeout.
        if (!response.headersSent) response.writeHead(sent.status, sent.headers).end(sent.body);
        request.resume();
      });
    },

    async fastify(request, reply) {
      const { method, url, headers } = request;
      const sent = await answer(request, {
        method,
        url,
        header: headerOf(headers),
        body: async () => request.body,
      });
      reply.code(sent.status);
      for (const [name, value] of Object.entries(sent.headers)) reply.header(name, value);
      return reply.send(sent.body);
    },

    async hono(context) {
      const { raw } = context.req;
      const sent = await answer(context, {
        method: raw.method,
        url: raw.url,
        header: (name) =>
          raw.headers.get(name) ?? (name === 'host' ? new URL(raw.url).host : undefined),
        body: async () =>
          raw.bodyUsed ? parseJson(await context.req.text()) : readJsonBody(raw.body),
      });
      return new Response(sent.body, {
        status: sent.status,
        headers: sent.headers as Record<string, string>,
      });
    },
  };
}
