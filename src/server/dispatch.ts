import { messageOf } from '../core/thrown.js';
import type { Exchange, Middleware } from './middleware.js';

/** Runs a middleware, and passes what it throws or rejects with to `fail`. */
export function dispatch<Request>(
  middleware: Middleware<Request, object>,
  exchange: Exchange<Request>,
  fail: (error: unknown) => void,
): void {
  try {
    middleware.handle(exchange)?.catch((error) => fail(asError(error)));
  } catch (error) {
    fail(asError(error));
  }
}

/**
 * What was thrown, in a form that a framework can take. Express and Fastify read `undefined` as "carry
 * on", which would run the handler unguarded, and Express ends the process on a value it cannot read.
 */
export function asError(thrown: unknown): unknown {
  try {
    const { stack, status, statusCode, headers } = thrown as Record<string, unknown>;
    String([stack ?? thrown, status, statusCode, typeof headers]);
    if (typeof thrown === 'object') return thrown;
  } catch {
    // It is wrapped below.
  }
  return new Error(messageOf(thrown), { cause: thrown });
}
