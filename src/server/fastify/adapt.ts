import type { FastifyInstance, FastifyPluginCallback, FastifyReply, FastifyRequest } from 'fastify';
import { dispatch } from '../dispatch.js';
import type { Middleware } from '../middleware.js';
import { NodeExchange } from '../node/exchange.js';
import { outgoingOf } from '../node/outgoing.js';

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

/** Fastify passes whatever a handler throws to `send`. An `onError` hook could not serve one route. */
function sendNotingErrors(this: FastifyReply, payload?: unknown): FastifyReply {
  if (payload instanceof Error) {
    const outgoing = outgoingOf(this.raw);
    if (outgoing) outgoing.error ??= payload;
  }
  return (Object.getPrototypeOf(this) as FastifyReply).send.call(this, payload);
}
