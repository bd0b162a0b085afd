// What Trysail reads of each server framework that its manual leaves out. test/server shows what each is for.
import 'reflect-metadata';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import express from 'express';
import Fastify from 'fastify';
import { type Context, Hono } from 'hono';
import { validator } from 'hono/validator';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { requirePeer } from '../../src/core/peer.js';
import { stoppedAtValidator } from '../../src/server/hono/errors.js';
import { textAtHand } from '../../src/server/hono/streams.js';
import { symbolOn } from '../../src/server/symbol-on.js';

const express4: typeof express = createRequire(import.meta.url)('express4');

const privateOf = (holder: object, name: string): unknown =>
  Reflect.get(holder, symbolOn(holder, name) as symbol);

describe('Fastify', () => {
  it('flags a reply whose payload was thrown, by the time that it is sent', async () => {
    const app = Fastify();
    const flags: unknown[] = [];
    app.addHook('onRequest', async (_request, reply) => {
      const send = reply.send.bind(reply);
      reply.send = (payload) => (
        flags.push(privateOf(reply, 'fastify.reply.isError')), send(payload)
      );
    });
    app.get('/returns', async () => ({}));
    app.get('/throws', () => Promise.reject({ statusCode: 429 }));
    await app.inject('/returns');
    await app.inject('/throws');
    expect(flags.slice(0, 2)).toEqual([false, true]);
  });

  it('keeps a list for the servers at its other addresses', () => {
    expect(privateOf(Fastify(), 'fastify.serverBindings')).toEqual([]);
  });
});

describe('Hono', () => {
  it('answers an error by default with one call of context.text', async () => {
    const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const text = vi.fn(() => new Response());
    const app = new Hono().get('/', (context) => {
      context.text = text as never;
      throw new Error('Planned.');
    });
    await app.request('/');
    expect(text.mock.calls).toEqual([['Internal Server Error', 500]]);
  });

  it('shows by the source of the last handler that ran whether it was a validator', async () => {
    const stopped: boolean[] = [];
    const check = validator('query', (query, context) =>
      query.ok ? query : context.text('No.', 400),
    );
    const app = new Hono()
      .use((context, next) => next().then(() => void stopped.push(stoppedAtValidator(context))))
      .get('/', check, (context: Context) => context.text('Nor I.', 400));
    await app.request('/');
    await app.request('/?ok=1');
    expect(stopped).toEqual([true, false]);
  });

  it("keeps a response's text at hand on its Node server", async () => {
    let found: string | undefined;
    const app = new Hono().get('/', (context) => {
      const response = context.json({ paid: true }, 201);
      found = textAtHand(response);
      return response;
    });
    const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 });
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    await (await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)).text();
    expect(found).toBe('{"paid":true}');
  });
});

it.each([
  [5, express, 'router', 'handleError'],
  [4, express4, '_router', 'handle_error'],
])(
  'Express %i keeps its layers in a stack, and hands each an error by one method',
  (_, make, router, method) => {
    const handle = vi.fn(
      (_error: unknown, _request: unknown, _response: unknown, _next: unknown) => {},
    );
    const app: any = make();
    const layer = app.use(handle)[router].stack.at(-1);
    expect(layer.handle).toBe(handle);
    Object.getPrototypeOf(layer)[method].call(layer, 'error', 'request', 'response', 'next');
    expect(handle.mock.calls).toEqual([['error', 'request', 'response', 'next']]);
  },
);

it.each([
  ['pipes/pipes-consumer', 'PipesConsumer', 'applyPipes', 3],
  ['exceptions/exceptions-handler', 'ExceptionsHandler', 'next', 2],
  ['exceptions/base-exception-filter', 'BaseExceptionFilter', 'handleUnknownError', 3],
])('Nest has in %s the method %s.%s', (file, name, method, parameters) => {
  const exported: any = requirePeer(`@nestjs/core/${file}.js`);
  expect(exported[name].prototype[method]).toHaveLength(parameters);
});
