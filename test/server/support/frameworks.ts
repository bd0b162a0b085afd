import 'reflect-metadata';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { getRequestListener } from '@hono/node-server';
import {
  All,
  Controller,
  HttpException,
  Module,
  Req,
  Res,
  StreamableFile,
  UseInterceptors,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express5 from 'express';
import fastify from 'fastify';
import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import * as forFastify from 'trysail/fastify';
import * as forHono from 'trysail/hono';
import * as forNest from 'trysail/nest';
import { vi } from 'vitest';
import type { Application, Framework } from './application.js';
import { onExpress, onExpress4, onNode, received, running } from './express.js';

const onFastify: Framework = {
  ...onNode,
  name: 'Fastify',
  trysail: forFastify,
  async start({ use = [], guard, handle, echoErrors, trustProxy = false }) {
    const app = fastify({ trustProxy, bodyLimit: 10_000_000 });
    if (echoErrors) {
      app.setErrorHandler((error: any, _request, reply) =>
        reply.code(error.status ?? 500).send({ message: error.message }),
      );
    }
    for (const middleware of use) await app.register(middleware as forFastify.FastifyMiddleware);
    // It sends and returns nothing, so Fastify sends again if a held response does not look sent.
    const route = async (request: any, reply: any): Promise<void> => {
      const { status = 200, headers = {}, json, stream } = await handle(received(request));
      reply.code(status).headers(headers);
      if (stream) return reply.send(stream);
      reply.send(json);
    };
    app.all('/work', route);
    if (guard) app.all('/guarded', { preHandler: guard as forFastify.FastifyMiddleware }, route);
    await app.listen({ port: 0, host: '127.0.0.1' });
    return running(app.server, app);
  },
};

const onHono: Framework = {
  name: 'Hono',
  trysail: forHono,
  header: (context: Context, name) => context.req.header(name),
  error: (status) => new HTTPException(status as 400),
  canTrustProxy: false,
  start({ use = [], guard, handle, echoErrors }) {
    const app = new Hono();
    // Hono's own error handler prints each error.
    const printing = vi.spyOn(console, 'error').mockImplementation(() => {});
    if (echoErrors) {
      app.onError((error: any, context) =>
        context.json({ message: error.message }, error.status ?? 500),
      );
    }
    for (const middleware of use) app.use(middleware as never);
    const route = async (context: Context): Promise<Response> => {
      const isJson = context.req.header('content-type') === 'application/json';
      const {
        status = 200,
        headers = {},
        json,
        stream,
      } = await handle({
        request: context,
        header: (name) => context.req.header(name),
        body: isJson ? await context.req.raw.json() : undefined,
      });
      const pairs = Object.entries(headers).flatMap(([name, values]) =>
        [values].flat().map((value): [string, string] => [name, value]),
      );
      const init = { status, headers: new Headers(pairs) };
      if (stream) return new Response(Readable.toWeb(stream) as ReadableStream, init);
      return json === undefined ? new Response(null, init) : Response.json(json, init);
    };
    app.all('/work', route);
    if (guard) app.all('/guarded', guard as never, route);
    const server = createServer(getRequestListener(app.fetch));
    return running(server.once('close', () => printing.mockRestore()));
  },
};

function nestModule({ guard, handle }: Application): new () => unknown {
  const serve = async (request: any, response: any): Promise<unknown> => {
    const { status = 200, headers = {}, json, stream } = await handle(received(request));
    response.status(status);
    for (const [name, value] of Object.entries(headers)) response.header(name, value);
    return stream ? new StreamableFile(stream) : json;
  };

  @Controller()
  class Routes {
    @All('work')
    work(@Req() request: unknown, @Res({ passthrough: true }) response: unknown) {
      return serve(request, response);
    }

    @All('guarded')
    @UseInterceptors(...(guard ? [guard as forNest.NestMiddleware] : []))
    guarded(@Req() request: unknown, @Res({ passthrough: true }) response: unknown) {
      return serve(request, response);
    }
  }

  @Module({ imports: [forNest.TrysailModule.forRoot()], controllers: [Routes] })
  class Root {}
  return Root;
}

const nest = (platform: 'Express' | 'Fastify', through: 'interceptors' | 'app.use'): Framework => ({
  ...onNode,
  name: `Nest on ${platform} with ${through}`,
  trysail: forNest,
  error: (status) => new HttpException('No.', status),
  async start(application) {
    const { use = [], echoErrors, trustProxy = false } = application;
    const adapter =
      platform === 'Express'
        ? new ExpressAdapter(express5().set('trust proxy', trustProxy))
        : new FastifyAdapter({ trustProxy, bodyLimit: 10_000_000 });
    const app = await NestFactory.create(nestModule(application), adapter, {
      logger: false,
      abortOnError: false,
    });
    for (const middleware of use as forNest.NestMiddleware[]) {
      if (through === 'app.use') app.use(middleware);
      else app.useGlobalInterceptors(middleware);
    }
    if (echoErrors) {
      app.useGlobalFilters({
        catch: (error: any, host) =>
          host
            .switchToHttp()
            .getResponse()
            .status(error.status ?? 500)
            .send({ message: error.message }),
      });
    }
    await app.listen(0, '127.0.0.1');
    return running(app.getHttpServer(), app);
  },
});

export const frameworks: Framework[] = [
  onExpress4,
  onExpress,
  onFastify,
  onHono,
  nest('Express', 'interceptors'),
  nest('Fastify', 'interceptors'),
  nest('Express', 'app.use'),
];
