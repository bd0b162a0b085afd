import { circuitBreaker, outcomeOf, pipeline, retry, singleRequest, TrysailError } from 'trysail';
import type { HttpClient, HttpClientOptions, RequestOptions } from 'trysail/http';
import { expect } from 'vitest';
import { headerOf, retryAfterOf, statusOf } from '../../../src/core/foreign-errors.js';
import { isRetryPointless } from '../../../src/core/retry-advice.js';
import { isInstance } from '../../../src/core/thrown.js';
import { clientFor, type Handler, ok, reply, serve } from '../../http/support.js';
import { recordingLogger } from '../../policies/scenario.js';
import { type Catch, describeCatches } from './suite.js';

interface Scene {
  answer?: Handler;
  url?: (port: number) => string;
  options?: Partial<HttpClientOptions<never>>;
  request?: RequestOptions;
  prepare?: (client: HttpClient) => unknown;
}

/** A place where a POST meets users' code: before the server has done the work, or after. */
const place = (
  name: string,
  when: 'before' | 'after',
  scene: (fail: () => never) => Scene,
): Catch => ({
  name,
  async play(make) {
    const {
      answer = ok,
      url,
      options,
      request,
      prepare,
    } = scene(() => {
      throw make();
    });
    const server = await serve(answer);
    const client = clientFor(
      { url: url?.(server.port) ?? server.url },
      { logger: recordingLogger(), ...options },
    );
    client.on('failed', () => {});
    prepare?.(client);
    // In a list, since a promise that resolves with a revoked proxy would reject.
    const [error] = await client.post('/', request).then(
      () => expect.unreachable(),
      (thrown: unknown) => [thrown],
    );
    if (when === 'after') {
      expect(outcomeOf(error)).toBe('unknown');
      expect(server.received.length).toBeLessThanOrEqual(1);
    } else {
      expect(isInstance(error, TrysailError)).toBe(true);
      expect(outcomeOf(error)).not.toBe('unknown');
    }
    expect(client.stats()).toMatchObject({ inFlight: 0, connections: { busy: 0 } });
  },
});

describeCatches([
  place('the headers hook', 'before', (fail) => ({ options: { headers: fail } })),
  place('onUnauthorized', 'before', (fail) => ({
    answer: reply(401),
    options: { onUnauthorized: fail },
  })),
  place('lookup', 'before', (fail) => ({
    url: (port) => `http://shop.test:${port}`,
    options: { lookup: fail },
  })),
  place('a dispatcher', 'before', (fail) => ({ options: { dispatcher: { dispatch: fail } } })),
  place('toJSON', 'before', (fail) => ({ request: { json: { toJSON: fail } } })),
  place('a body function', 'before', (fail) => ({ request: { body: fail } })),
  place('an interceptor, before it sends', 'before', (fail) => ({
    prepare: (client) => client.intercept(fail),
  })),
  place('an interceptor, after it sends', 'after', (fail) => ({
    prepare: (client) => client.intercept((_, send) => send().then(fail)),
  })),
  place('a body that has begun', 'after', (fail) => ({
    request: {
      async *body() {
        yield 'the start';
        fail();
      },
    },
  })),
  place('a schema', 'after', (fail) => ({
    request: { schema: { '~standard': { version: 1, vendor: 'test', validate: fail } } },
  })),
  {
    name: "the readers of other libraries' errors, under retry and a breaker",
    async play(make, odd) {
      const error = make();
      const read = [statusOf(error), headerOf(error, 'date'), isRetryPointless(error)];
      expect(read).toEqual([undefined, undefined, false]);
      if (!odd) return;
      expect([outcomeOf(error), singleRequest(error), retryAfterOf(error, 0)]).toEqual([
        'unknown',
        undefined,
        undefined,
      ]);
      const breaker = circuitBreaker();
      const policy = pipeline(retry({ idempotent: true, backoff: { initial: 0 } }), breaker);
      const result = await policy.settle(() => Promise.reject(make()));
      expect([!result.ok && result.attempts, breaker.stats().recentFailures]).toEqual([3, 3]);
    },
  },
]);
