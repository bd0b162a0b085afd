import type { ServerResponse } from 'node:http';
import { outgoingOf } from '../node/outgoing.js';

type Next = (error?: unknown) => void;
type HandleError = (error: unknown, request: unknown, response: ServerResponse, next: Next) => void;

/** An Express application: version 4 keeps its router in `_router`, and 5 in `router`. */
export interface Application {
  readonly parent?: Application;
  readonly _router?: { stack: object[] };
  readonly router: { stack: object[] };
  use(handler: HandleError): unknown;
}

const watched = new WeakSet<object>();

/**
 * Lets a response know what its handler threw. Express shows an error only to the error handlers
 * that come after it, and the application's own may answer first. So this looks in where the router
 * hands an error to a layer, and adds a last layer for applications that have no error handler.
 * Responses that no Trysail middleware has seen are left alone.
 */
export function watchErrors(application: Application): void {
  if (watched.has(application)) return;
  watched.add(application);
  if (application.parent) return watchErrors(application.parent);

  application.use((error, _request, _response, next) => next(error));
  const { stack } = application._router ?? application.router;
  const layer = Object.getPrototypeOf(stack[0]) as Record<string, HandleError>;
  if (watched.has(layer)) return;
  watched.add(layer);

  const method = 'handleError' in layer ? 'handleError' : 'handle_error';
  const handleError = layer[method] as HandleError;
  layer[method] = function noteError(error, request, response, next) {
    const outgoing = outgoingOf(response);
    if (outgoing) outgoing.error ??= error;
    handleError.call(this, error, request, response, next);
  };
}
