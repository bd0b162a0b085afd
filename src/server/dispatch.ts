import type { Exchange, Middleware } from './middleware.js';

/** Runs a middleware, and passes what it throws or rejects with to `fail`. */
export function dispatch<Request>(
  middleware: Middleware<Request, object>,
  exchange: Exchange<Request>,
  fail: (error: unknown) => void,
): void {
  try {
    middleware.handle(exchange)?.catch(fail);
  } catch (error) {
    fail(error);
  }
}
