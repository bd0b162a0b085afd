import { Agent as NodeAgent } from 'node:http';
import { CONNECTIONS, type Work } from './work.js';

/** Sets a client up, and returns the function that makes one request and parses its JSON. */
type Contender = (origin: string, work: Work) => Promise<() => Promise<unknown>>;

const TIMEOUT = 10_000;
const methodOf = (work: Work) => (work.json ? 'POST' : 'GET');
const plainRequest = (work: Work) => ({
  method: methodOf(work),
  ...(work.json && {
    body: JSON.stringify(work.json),
    headers: { 'content-type': 'application/json' },
  }),
});
const keepAlive = () => new NodeAgent({ keepAlive: true, maxSockets: CONNECTIONS });

/** undici's own timers limit each silence. Only `deadline` limits the whole call, as Trysail does. */
const undiciStack =
  (deadline: boolean): Contender =>
  async (origin, work) => {
    const { interceptors, Pool } = await import('undici');
    const policies = await import('cockatiel');
    const { bulkhead, circuitBreaker, handleAll, timeout, TimeoutStrategy, wrap } = policies;
    const limits = { connections: CONNECTIONS, headersTimeout: TIMEOUT, bodyTimeout: TIMEOUT };
    const pool = new Pool(origin, limits).compose(interceptors.retry({ maxRetries: 2 }));
    const breaker = new policies.ConsecutiveBreaker(5);
    const guard = wrap(
      ...(deadline
        ? [timeout(30_000, { strategy: TimeoutStrategy.Cooperative, abortOnReturn: false })]
        : []),
      circuitBreaker(handleAll, { halfOpenAfter: 10_000, breaker }),
      bulkhead(100, 1000),
    );
    return () =>
      guard.execute(async (context) => {
        const signal = deadline ? context.signal : undefined;
        const { body } = await pool.request({
          origin,
          path: work.path,
          signal,
          ...plainRequest(work),
        });
        return body.json();
      });
  };

export const contenders: Record<string, Contender> = {
  async Trysail(baseUrl, { path, json }) {
    const client = (await import('trysail/http')).httpClient({ baseUrl });
    return json
      ? async () => (await client.post(path, { json })).data
      : async () => (await client.get(path)).data;
  },

  'undici + retry + cockatiel': undiciStack(true),
  'the same, with no deadline': undiciStack(false),

  async got(origin, work) {
    const client = (await import('got')).default.extend({
      agent: { http: keepAlive() },
      timeout: { request: TIMEOUT },
    });
    return () => client(origin + work.path, { method: methodOf(work), json: work.json }).json();
  },

  async ky(origin, work) {
    const client = (await import('ky')).default.create({ timeout: TIMEOUT });
    return () => client(origin + work.path, { method: methodOf(work), json: work.json }).json();
  },

  async axios(baseURL, work) {
    const options = { baseURL, timeout: TIMEOUT, httpAgent: keepAlive(), maxRedirects: 0 };
    const client = (await import('axios')).default.create({ ...options, proxy: false });
    const request = { url: work.path, method: methodOf(work), data: work.json };
    return async () => (await client.request(request)).data;
  },

  async 'bare undici dispatch'(origin, work) {
    const pool = new (await import('undici')).Pool(origin, { connections: CONNECTIONS });
    return () =>
      new Promise((resolve, reject) => {
        const chunks: Buffer[] = [];
        pool.dispatch(
          { path: work.path, ...plainRequest(work) },
          {
            onRequestStart() {},
            onResponseStart() {},
            onResponseData: (_, chunk) => void chunks.push(chunk),
            onResponseEnd: () => resolve(JSON.parse(Buffer.concat(chunks).toString())),
            onResponseError: (_, error) => reject(error),
          },
        );
      });
  },

  async 'Trysail client.fetch'(baseUrl, work) {
    const client = (await import('trysail/http')).httpClient({ baseUrl });
    return async () => (await client.fetch(baseUrl + work.path, plainRequest(work))).json();
  },

  async 'global fetch (unprotected)'(origin, work) {
    return async () => (await fetch(origin + work.path, plainRequest(work))).json();
  },
};
