import { UsageError } from '../../core/errors.js';
import type { Transaction } from '../../database/types.js';

const STATE = Symbol('trysail.idempotency');

/** What the middleware leaves on a request for its handler. */
export interface HandlerState {
  readonly key: string | undefined;
  transaction: Transaction | undefined;
}

type Marked = { [STATE]?: HandlerState; raw?: Marked };

/** Marks a request as taken. A second middleware would find its key in flight for ever, so that throws. */
export function attachState(request: unknown, key: string | undefined): HandlerState {
  if (stateOf(request)) {
    throw new UsageError(
      'Two idempotency middlewares apply to this request. Remove one, or give the outer one a skip function.',
      { code: 'IDEMPOTENCY_APPLIED_TWICE' },
    );
  }
  return ((request as Marked)[STATE] = { key, transaction: undefined });
}

/** Middleware that Nest runs on Fastify sees Node's request, while the handler sees Fastify's. */
function stateOf(request: unknown): HandlerState | undefined {
  return (request as Marked | undefined)?.[STATE] ?? (request as Marked | undefined)?.raw?.[STATE];
}

/** The request's idempotency key, without any quotes. Record it with the work, for `recover` to find. */
export function idempotencyKeyOf(request: object): string | undefined {
  return stateOf(request)?.key;
}

/** The transaction that commits with this request's response. On Hono, pass the context. */
export function transactionOf(request: object): Transaction {
  const transaction = stateOf(request)?.transaction;
  if (transaction) return transaction;
  throw new UsageError(
    'This request has no transaction. Give its route idempotency({ scope, store: db, transaction: true }). GET, HEAD and OPTIONS never have one.',
    { code: 'NO_TRANSACTION' },
  );
}
