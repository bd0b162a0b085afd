import 'reflect-metadata';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Body, Controller, HttpException, Module, ParseIntPipe, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express5 from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { validator } from 'hono/validator';
import { memoryStore } from 'trysail';
import * as forExpress from 'trysail/express';
import * as forFastify from 'trysail/fastify';
import * as forHono from 'trysail/hono';
import * as forNest from 'trysail/nest';
import { expect, it, onTestFinished } from 'vitest';
import type { Running } from './support/application.js';
import { express4, running } from './support/express.js';
import { send } from './support/requests.js';

const keyed = () => ({ scope: () => 'alice', store: memoryStore() });

const onExpress = (express: typeof express5) => (work: () => void) => {
  const app = express().set('env', 'test');
  app.use(forExpress.idempotency(keyed()), express.json(), (_request, response) => {
    work();
    response.sendStatus(400);
  });
  return running(createServer(app));
};

const onNest = (adapter: () => ExpressAdapter | FastifyAdapter) => async (work: () => void) => {
  @Controller()
  class Routes {
    @Post('work')
    post(@Body('amount', ParseIntPipe) _amount: number) {
      work();
      throw new HttpException('No.', 400);
    }
  }
  @Module({ controllers: [Routes] })
  class Root {}
  const app = await NestFactory.create(Root, adapter(), { logger: false });
  await app.useGlobalInterceptors(forNest.idempotency(keyed())).listen(0, '127.0.0.1');
  return running(app.getHttpServer());
};

/** Each validates after `idempotency`, and has a handler that works and then answers 400. */
const APPLICATIONS: Record<string, (work: () => void) => Promise<Running>> = {
  'Express 4': onExpress(express4),
  'Express 5': onExpress(express5),
  async Fastify(work) {
    const schema = { body: { type: 'object', properties: { amount: { type: 'integer' } } } };
    const options = { schema, onRequest: forFastify.idempotency(keyed()) };
    const app = Fastify().post('/work', options, (_, reply) => (work(), reply.code(400).send()));
    await app.listen({ port: 0, host: '127.0.0.1' });
    return running(app.server);
  },
  Hono(work) {
    const app = new Hono().post(
      '/work',
      forHono.idempotency(keyed()),
      validator('json', (value, c) => (value.amount === 1 ? value : c.text('Invalid.', 400))),
      (c) => (work(), c.text('No.', 400)),
    );
    return running(createServer(getRequestListener(app.fetch)));
  },
  'Nest on Express': onNest(() => new ExpressAdapter()),
  'Nest on Fastify': onNest(() => new FastifyAdapter()),
};

it.each(Object.entries(APPLICATIONS))(
  "%s's own validation frees a key, and its handler's 400 does not",
  async (name, start) => {
    let runs = 0;
    const app = await start(() => runs++);
    onTestFinished(() => app.close());
    const post = (body: string) => send(app.url, { key: 'k', body });

    const invalid = name.startsWith('Express') ? ['{'] : ['{', '{"amount":"many"}'];
    for (const body of invalid) expect((await post(body)).status).toBe(400);
    for (const replayed of [undefined, 'true']) {
      const { status, headers } = await post('{"amount":1}');
      expect([status, headers['idempotent-replayed'], runs]).toEqual([400, replayed, 1]);
    }
  },
);
