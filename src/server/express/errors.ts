import type { ServerResponse } from 'node:http';
import { asError } from '../dispatch.js';
import { outgoingOf } from '../node/outgoing.js';

type Next = (error?: unknown) => void;
type Handle = (request: unknown, response: ServerResponse, next: Next) => unknown;
type HandleError = (error: unknown, request: unknown, response: ServerResponse, next: Next) => void;

interface Layer {
  readonly handle: Handle;
}

interface Router {
  readonly stack: { handle: unknown }[];
}

/** An Express application: version 4 keeps its router in `_router`, and 5 in `router`. */
export interface Application {
  readonly parent?: Application;
  readonly _router?: Router;
  readonly router: Router;
  use(handler: HandleError): unknown;
}

const watched = new WeakSet<object>();

/**
 * Lets a response know what its handler threw. Express shows an error only to the error handlers
 * that come after it, and the application's own may answer first. So this looks in where the router
 * hands an error to a layer, and adds a last layer, which an error reaches only if none has answered.
 * Responses that no Trysail middleware has seen are left alone.
 */
export function watchErrors(application: Application): void {
  if (watched.has(application)) return;
  watched.add(application);
  if (application.parent) return watchErrors(application.parent);

  const { stack } = application._router ?? application.router;
  const last: HandleError = (error, _request, response, next) => {
    const failure = outgoingOf(response)?.failure;
    if (failure) failure.unhandled = error;
    // The application has added layers since, so this one must come again after them.
    if (stack.at(-1)?.handle !== last) application.use(last);
    next(failure ? asError(error) : error);
  };
  application.use(last);
  const layer = Object.getPrototypeOf(stack[0]) as Record<string, HandleError>;
  if (watched.has(layer)) return;
  watched.add(layer);

  const method = 'handleError' in layer ? 'handleError' : 'handle_error';
  const handleError = layer[method] as HandleError;
  layer[method] = function noteError(error, request, response, next) {
    const outgoing = outgoingOf(response);
    if (outgoing) (outgoing.failure ??= { error }).unhandled = undefined;
    handleError.call(this, error, request, response, next);
  };
  catchFalsyThrows(layer as unknown as Record<string, Handle>);
}

/** Express reads a handler's `throw undefined` as `next()`, and would answer 404 for work that was begun. */
function catchFalsyThrows(prototype: Record<string, Handle>): void {
  const method = 'handleRequest' in prototype ? 'handleRequest' : 'handle_request';
  const handleRequest = prototype[method] as Handle;
  const twins = new WeakMap<Layer, Layer>();
  prototype[method] = function guard(this: Layer, request, response, next) {
    if (this.handle.length > 3 || !outgoingOf(response))
      return handleRequest.call(this, request, response, next);
    if (!twins.has(this)) twins.set(this, guardedTwin(this));
    return handleRequest.call(twins.get(this), request, response, next);
  };
}

/** The layer itself is left as it is, since tools find routes and routers by their handlers. */
function guardedTwin(layer: Layer): Layer {
  const handle: Handle = (request, response, next) => {
    try {
      return layer.handle.call(undefined, request, response, next);
    } catch (error) {
      throw error || asError(error);
    }
  };
  return Object.create(layer, { handle: { value: handle } });
}
