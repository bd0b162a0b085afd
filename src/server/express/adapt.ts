import type { IncomingMessage, ServerResponse } from 'node:http';
import { dispatch } from '../dispatch.js';
import type { Middleware } from '../middleware.js';
import { NodeExchange, type NodeRequest } from '../node/exchange.js';
import { type Application, watchErrors } from './errors.js';

/** Express middleware, for `app.use` or for one route. */
export type ExpressMiddleware = (
  request: IncomingMessage,
  response: ServerResponse,
  next: (error?: unknown) => void,
) => void;

/** Makes Express middleware, which carries the middleware's controls. */
export function adapt<Request extends NodeRequest, Controls extends object>(
  middleware: Middleware<Request, Controls>,
): ExpressMiddleware & Controls {
  const trysail: ExpressMiddleware = (incoming, response, next) => {
    const request = incoming as unknown as Request & { app?: Application };
    if (request.app) watchErrors(request.app);
    dispatch(
      middleware,
      new NodeExchange<Request>(request, incoming, response, response, next),
      next,
    );
  };
  return Object.assign(trysail, middleware.controls);
}
