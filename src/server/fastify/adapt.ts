import type { FastifyInstance, FastifyPluginCallback, FastifyReply, FastifyRequest } from 'fastify';
import { dispatch } from '../dispatch.js';
import type { Middleware } from '../middleware.js';
import { NodeExchange } from '../node/exchange.js';
import { outgoingOf } from '../node/outgoing.js';
import { symbolOn } from '../symbol-on.js';

type Done = (error?: Error) => void;
type Hook = (request: FastifyRequest, reply: FastifyReply, done: Done) => void;

/** A plugin for `app.register`, and also a hook for one route's `onRequest` or `preHandler`. */
export type FastifyMiddleware = Hook & FastifyPluginCallback;

/** Makes a Fastify plugin and hook, which carries the middleware's controls. */
export function adapt<Controls extends object>(
  middleware: Middleware<FastifyRequest, Controls>,
): FastifyMiddleware & Controls {
  const hook: Hook = (request, reply, done) => {
    reply.send = sendNotingErrors;
    const exchange = new NodeExchange(request, request.raw, reply.raw, reply, done);
    dispatch(middleware, exchange, done as (error: unknown) => void);
    if (middleware.needsBody && request.method !== 'GET' && !exchange.response.ended) {
      exchange.response.onClose((sent) => sent || awaitAnswer(request));
    }
  };

  const trysail = (target: FastifyInstance | FastifyRequest, second: unknown, done: Done): void => {
    if (!('addHook' in target)) return hook(target, second as FastifyReply, done);
    if (middleware.needsBody) target.addHook('preHandler', hook);
    else target.addHook('onRequest', hook);
    done();
  };
  // Without this, the hook would apply only inside the plugin, which has no routes.
  const shared = { [Symbol.for('skip-override')]: true };
  return Object.assign(trysail as FastifyMiddleware, shared, middleware.controls);
}

/**
 * Once the client has left, Fastify sends nothing for a handler that returns nothing, such as a 204.
 * The retry needs that answer, so Fastify is shown a request that is still connected.
 */
function awaitAnswer(request: FastifyRequest): void {
  Object.defineProperty(request.raw, 'aborted', { get: () => false, set() {}, configurable: true });
  const connected = Object.create(request.socket ?? null, { destroyed: { value: false } });
  Object.defineProperty(request, 'socket', { value: connected, configurable: true });
}

/**
 * Fastify passes whatever a handler throws to `send`, and its own error handler passes it there again,
 * where the application's would send an answer. An `onError` hook could not serve one route.
 */
function sendNotingErrors(this: FastifyReply, payload?: unknown): FastifyReply {
  const outgoing = outgoingOf(this.raw);
  const failure = outgoing?.failure;
  const thrown = isFailing(this) || payload instanceof Error;
  if (failure) failure.unhandled = thrown || payload === failure.error ? payload : undefined;
  else if (outgoing && thrown) outgoing.failure = { error: payload };
  return (Object.getPrototypeOf(this) as FastifyReply).send.call(this, payload);
}

let failingFlag: symbol | undefined;

/** Whether what is being sent was thrown. Only Fastify's own flag tells, if that is not an `Error`. */
function isFailing(reply: FastifyReply): boolean {
  // A second copy of Fastify has symbols of its own.
  if (!failingFlag || !(failingFlag in reply))
    failingFlag = symbolOn(reply, 'fastify.reply.isError');
  return failingFlag !== undefined && Reflect.get(reply, failingFlag) === true;
}
