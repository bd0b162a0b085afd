import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import express5 from 'express';
import createError from 'http-errors';
import * as forExpress from 'trysail/express';
import type { Framework, Received, Running } from './application.js';

export const express4 = createRequire(import.meta.url)('express4') as typeof express5;

export const onNode = {
  header: (request: any, name: string) => request.headers[name],
  error: (status: number) => createError(status, 'No.'),
  canTrustProxy: true,
};

export const received = (request: any): Received => ({
  request,
  header: (name) => request.headers[name],
  body: request.body,
});

/** Listens on a free port, unless the server already does. */
export async function running(server: Server, target: unknown = server): Promise<Running> {
  if (!server.listening) await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    server,
    target,
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

const express = (name: string, make: typeof express5): Framework => ({
  ...onNode,
  name,
  trysail: forExpress,
  start({ use = [], guard, handle, echoErrors, trustProxy = false }) {
    const app = make().set('env', 'test').set('trust proxy', trustProxy);
    const route: express5.RequestHandler = async (request, response, next) => {
      try {
        const { status = 200, headers = {}, json, stream } = await handle(received(request));
        response.status(status).set(headers);
        if (stream) stream.pipe(response);
        else response.json(json);
      } catch (error) {
        // As Express 5 does for an async handler.
        next(error || new Error('Rejected promise'));
      }
    };
    app.use(make.json({ limit: '10mb' }), ...(use as express5.RequestHandler[]));
    app.all('/work', route);
    if (guard) app.all('/guarded', guard as express5.RequestHandler, route);
    if (echoErrors) {
      app.use(((error, _request, response, _next) => {
        response.status(error.status ?? 500).json({ message: error.message });
      }) as express5.ErrorRequestHandler);
    }
    return running(createServer(app));
  },
});

export const onExpress4 = express('Express 4', express4);
export const onExpress = express('Express 5', express5);
