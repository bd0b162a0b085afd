import { createServer } from 'node:http';
import axios from 'axios';
import { memoryStore } from 'trysail';
import { httpClient } from 'trysail/http';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import type { Application, Running } from './support/application.js';
import { running } from './support/express.js';
import { frameworks } from './support/frameworks.js';
import { serve } from './support/requests.js';

let downstream: Running;

beforeAll(async () => {
  downstream = await running(
    createServer((request, response) => {
      const status = Number(request.url?.slice(1));
      const mark = { 429: 'not-run', 503: 'not-run', 409: 'in-flight' }[status];
      response.writeHead(status, {
        'set-cookie': 'theirs=1',
        ...(mark && { 'x-request-outcome': mark, 'retry-after': '7' }),
      });
      response.end('No.');
    }),
  );
});
afterAll(() => downstream.close());

function callDownstream(status: unknown): Promise<unknown> {
  const client = httpClient({ baseUrl: downstream.url, retry: false, circuitBreaker: false });
  onTestFinished(() => client.close());
  return client.post(`/${String(status)}`);
}

describe.each(frameworks)("another service's answer, on $name", (framework) => {
  async function start(application: Application) {
    const keys = framework.trysail.idempotency({ scope: () => 'all', store: memoryStore() });
    return { keys, ...(await serve(framework, { use: [keys], ...application })) };
  }

  describe.each([false, true])('with an error handler that copies the status: %s', (echoErrors) => {
    it.each([429, 503, 409])(
      'is not forwarded when a %i escapes, with or without a key',
      async (status) => {
        const app = await start({
          echoErrors,
          handle: () => callDownstream(status).then(() => ({})),
        });
        for (const key of [undefined, 'k']) {
          const got = await app.send({ key });
          expect([500, 502]).toContain(got.status);
          for (const name of ['x-request-outcome', 'retry-after', 'set-cookie'])
            expect(got.headers).not.toHaveProperty(name);
        }
        expect((await app.send({ key: 'k' })).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
      },
    );

    it("is not forwarded from axios's error either", async () => {
      const app = await start({
        echoErrors,
        handle: () => axios.post(`${downstream.url}/429`, {}, { proxy: false }).then(() => ({})),
      });
      expect([500, 502]).toContain((await app.send()).status);
    });

    it('never frees the key with a 401 of its own', async () => {
      const app = await start({ echoErrors, handle: () => callDownstream(401).then(() => ({})) });
      expect((await app.send({ key: 'k' })).headers).not.toHaveProperty('set-cookie');
      await app.send({ key: 'k' });
      expect(app.keys.stats().started).toBe(1);
    });
  });

  it('loses its mark when a handler copies it by hand', async () => {
    const headers = { 'x-request-outcome': 'not-run', 'idempotent-replayed': 'true' };
    const app = await start({ handle: ({ body }) => ({ status: body.status, headers, json: {} }) });
    for (const [status, expected] of [
      [503, 503],
      [429, 502],
    ]) {
      const got = await app.send({ json: { status } });
      expect(got.status).toBe(expected);
      for (const name in headers) expect(got.headers).not.toHaveProperty(name);
    }
  });

  it("is not confused with the service's own 429", async () => {
    const app = await start({ handle: () => Promise.reject(framework.error(429)) });
    expect((await app.send()).status).toBe(429);
  });
});
