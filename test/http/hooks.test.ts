import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import { detached, RejectedError } from 'trysail';
import { manualClock } from 'trysail/testing';
import { describe, expect, it } from 'vitest';
import { systemClock } from '../../src/core/clock.js';
import { RequestDeadline, withRequestDeadline } from '../../src/core/request-deadline.js';
import { clientFor, deadAddress, drop, failure, hang, json, ok, reply, serve } from './support.js';

describe('the headers hook', () => {
  it('signs each attempt afresh', async () => {
    const server = await serve(reply(503), ok);
    const client = clientFor(server, {
      headers: async ({ method, url, body, attempt }) => ({
        signed: [method, url, body, attempt].join(' '),
      }),
    });
    await client.put('/a', { json: 1, query: { b: 2 } });
    const expected = [1, 2].map((attempt) => `PUT ${server.url}/a?b=2 1 ${attempt}`);
    expect(server.received.map(({ headers }) => headers.signed)).toEqual(expected);
  });

  it('fails a call as not run when it throws, and spares the breaker', async () => {
    const cause = new Error('no token');
    const client = clientFor(await serve(ok), {
      headers: () => Promise.reject(cause),
      circuitBreaker: { consecutiveFailures: 1 },
    });
    expect(await failure(client.post('/'))).toMatchObject({
      code: 'HOOK_FAILED',
      outcome: 'not-run',
      cause,
    });
    expect(client.policy.circuitBreaker?.state).toBe('closed');
  });

  it('holds no slot and sends nothing when it answers too late', async () => {
    const [server, clock] = [await serve(ok), manualClock()];
    const late: ((headers: {}) => void)[] = [];
    const headers = () => (late.length > 0 ? {} : new Promise<{}>((resolve) => late.push(resolve)));
    const client = clientFor(server, { clock, headers, retry: false, bulkhead: { running: 1 } });
    const failed = failure(client.post('/late'));
    await clock.advance('10s');
    expect(await failed).toMatchObject({ code: 'TIMEOUT', outcome: 'not-run' });
    await client.post('/next');
    late[0]?.({});
    await client.post('/last');
    expect(server.received.map(({ url }) => url)).toEqual(['/next', '/last']);
  });
});

it('renews a token once for many 401s, and sends each request once more at most', async () => {
  let [token, valid] = [0, 1];
  const server = await serve((response, { headers }) =>
    response.writeHead(headers.authorization === `${valid}` ? 200 : 401).end(),
  );
  const client = clientFor(server, {
    headers: () => ({ authorization: token }),
    onUnauthorized: async () => token++,
  });
  await Promise.all(Array.from({ length: 10 }, () => client.post('/')));
  expect([token, server.received.length]).toEqual([1, 20]);
  valid = -1;
  expect(await failure(client.post('/'))).toMatchObject({ status: 401, outcome: 'refused' });
  expect([token, server.received.length]).toEqual([2, 22]);
});

it("runs interceptors around each attempt, in the caller's context, until removed", async () => {
  const server = await serve(reply(503), ok);
  const client = clientFor(server, { name: 'bank' });
  const context = new AsyncLocalStorage<string>();
  const seen: unknown[] = [];
  const remove = client.intercept(async (attempt, send) => {
    seen.push({ ...attempt, context: context.getStore() });
    return send({ traceparent: `span-${attempt.attempt}` });
  });
  client.intercept((_, send) => send({ tracestate: 'a=1' }));
  await context.run('caller', () => client.get('/a?key=1'));
  remove();
  await client.get('/a');
  const common = { client: 'bank', method: 'GET', url: `${server.url}/a`, context: 'caller' };
  expect(seen).toEqual([1, 2].map((attempt) => ({ ...common, attempt })));
  const sent = server.received.map(({ headers }) =>
    [headers.traceparent, headers.tracestate].join(),
  );
  expect(sent).toEqual(['span-1,a=1', 'span-2,a=1', ',a=1']);
});

it('does not repeat a POST because a schema or an interceptor then met a rejection', async () => {
  const server = await serve(ok);
  const client = clientFor(server);
  const reject = () =>
    Promise.reject(new RejectedError('Full.', { code: 'FULL', outcome: 'not-run' }));
  const schema = { '~standard': { version: 1, vendor: 'test', validate: reject } } as const;
  expect((await failure(client.post('/', { schema }))).outcome).toBe('unknown');
  client.intercept((_, send) => send().then(reject));
  expect((await failure(client.post('/'))).outcome).toBe('unknown');
  expect(server.received).toHaveLength(2);
});

it('reports each attempt in events and stats', async () => {
  const server = await serve(reply(429), reply(302, { location: '/b' }), ok, reply(404));
  const client = clientFor(server);
  const events: unknown[] = [];
  client.on('failed', ({ attempt, status, outcome }) => events.push([attempt, status, outcome]));
  client.on('redirected', ({ attempt, status, location }) =>
    events.push([attempt, status, location]),
  );
  client.on('succeeded', ({ attempt, status }) => events.push([attempt, status]));
  await client.get('/a');
  await failure(client.get('/a'));
  expect(events).toEqual([
    [1, 429, 'not-run'],
    [2, 302, `${server.url}/b`],
    [2, 200],
    [1, 404, 'refused'],
  ]);
  expect(client.stats()).toMatchObject({
    calls: 2,
    inFlight: 0,
    failures: 1,
    attempts: 3,
    connections: { open: 1, opened: 1, busy: 0, queued: 0 },
    policy: { kind: 'standard' },
  });
});

it('puts no credentials in errors, events or stats', async () => {
  const server = await serve(
    json({ error: 'bad key SECRET' }, 401, { 'set-cookie': 'session=SECRET' }),
    reply(200, { 'content-type': 'application/json' }, 'SECRET'),
    (_, { socket }) => socket.end('token=SECRET\r\n\r\n'),
    reply(302, { location: `${(await deadAddress()).replace('//', '//u:SECRET@')}/?sig=SECRET` }),
    drop,
  );
  const url = server.url.replace('//', '//user:SECRET@');
  const client = clientFor({ url }, { retry: false, headers: { 'x-api-key': 'SECRET' } });
  const seen: unknown[] = [];
  for (const name of ['failed', 'redirected'] as const)
    client.on(name, (event) => seen.push(event));
  for (let call = 0; call < 5; call++) {
    seen.push(await failure(client.post('/a', { query: { key: 'SECRET' }, json: 'SECRET' })));
  }
  seen.push(await failure(client.get('/a', { headers: { authorization: 'SECRET\n' } })));
  seen.push(await failure(client.get('http://u:SECRET@other.test/?key=SECRET')), client.stats());
  const printed = inspect(seen, { depth: null, showHidden: true }) + JSON.stringify(seen);
  expect(printed).toContain(`POST ${server.url}/a answered 401`);
  expect(printed).not.toContain('SECRET');
  expect(printed).not.toContain(btoa('user:SECRET'));
});

describe('across hops', () => {
  it('sends the time that it will still wait, and marks each retry', async () => {
    const [server, clock] = [await serve(hang, ok), manualClock()];
    const call = clientFor(server, { clock, timeout: '1s', attemptTimeout: '700ms' }).get('/');
    await expect.poll(() => server.received.length).toBe(1);
    await clock.advance('700ms');
    await call;
    const sent = server.received.map(({ headers }) => [
      headers['x-request-timeout-ms'],
      headers['x-retry-attempt'],
    ]);
    expect(sent).toEqual([
      ['700', undefined],
      ['300', '1'],
    ]);
  });

  it('is bound by the request being handled, unless detached', async () => {
    const [server, clock] = [await serve(hang, ok), manualClock()];
    const client = clientFor(server, { clock });
    const handling = new RequestDeadline(clock, 250, false);
    const bound = withRequestDeadline(handling, () => failure(client.get('/')));
    await expect.poll(() => server.received.length).toBe(1);
    await clock.advance(250);
    expect((await bound).code).toBe('DEADLINE');
    const late = await withRequestDeadline(handling, () => failure(client.post('/')));
    expect(late).toMatchObject({ code: 'DEADLINE', outcome: 'not-run' });
    await withRequestDeadline(handling, () => detached(() => client.get('/')));
    expect(server.received.map(({ headers }) => headers['x-request-timeout-ms'])).toEqual([
      '250',
      '10000',
    ]);
  });

  it('tries once for a request that is a retry, and tells the next service so', async () => {
    const server = await serve(reply(503));
    const handling = new RequestDeadline(systemClock, 60_000, true);
    await withRequestDeadline(handling, () => failure(clientFor(server).get('/')));
    expect(server.received.map(({ headers }) => headers['x-retry-attempt'])).toEqual(['1']);
  });
});
