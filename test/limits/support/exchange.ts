import type { Exchange, Middleware, ResponseHead } from '../../../src/server/middleware.js';
import type { Answer } from '../../../src/wire/problem.js';

/** A request with no socket behind it, for tests that run on a manual clock. */
export interface Visit {
  /** The middleware's own answer, or the status that the handler gave. */
  readonly answer: Promise<Pick<Answer, 'status'> & Partial<Answer>>;
  /** The client leaves. */
  leave(): void;
}

/** Passes a request through a middleware to a handler, which resolves with a status or with nothing for 200. */
export function visit<Request>(
  middleware: Middleware<Request, object>,
  handler: () => unknown,
  request: Request,
): Visit {
  const beforeSend: ((head: ResponseHead) => void)[] = [];
  const onAnswered: ((status: number) => void)[] = [];
  const onClose: ((sent: boolean) => void)[] = [];
  const close = (sent: boolean): void => onClose.splice(0).forEach((listener) => listener(sent));

  const answer: Visit['answer'] = new Promise((resolve, reject) => {
    const send = (sent: Awaited<Visit['answer']>): void => {
      for (const hook of beforeSend)
        hook({ status: sent.status, hasHeader: () => false, setHeader() {} });
      for (const listener of onAnswered) listener(sent.status);
      close(true);
      resolve(sent);
    };
    const exchange = {
      request,
      method: 'GET',
      next: () =>
        void Promise.resolve(handler()).then((status) => send({ status: Number(status) || 200 })),
      respond: send,
      response: {
        beforeSend: (hook) => void beforeSend.push(hook),
        onAnswered: (listener) => void onAnswered.push(listener),
        onClose: (listener) => void onClose.push(listener),
      } as Exchange['response'],
    };
    middleware.handle(exchange as Exchange<Request>)?.catch(reject);
  });
  return { answer, leave: () => close(false) };
}
