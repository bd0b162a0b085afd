import { gzipSync } from 'node:zlib';
import ky from 'ky';
import { outcomeOf } from 'trysail';
import { manualClock } from 'trysail/testing';
import { Request as UndiciRequest } from 'undici';
import { expect, expectTypeOf, it } from 'vitest';
import {
  clientFor,
  deadAddress,
  drop,
  failure,
  flood,
  type Handler,
  json,
  ok,
  reply,
  serve,
} from './support.js';

const describeResponse = async (response: Response) => ({
  isGlobal: response instanceof Response,
  facts: [response.status, response.statusText, response.url, response.redirected, response.ok],
  headers: [...response.headers].filter(([name]) => name !== 'date'),
  cookies: response.headers.getSetCookie(),
  hasBody: response.body !== null,
  clonedUrl: response.clone().url,
  text: await response.text(),
});

it.each<[string, Handler, RequestInit?]>([
  ['JSON', json({ a: 1 }, 201, { 'set-cookie': ['a=1', 'b=2'], 'x-a': ['1', '2'] })],
  ['an error', json({ why: 'no' }, 404)],
  ['no content', reply(204)],
  ['not modified', reply(304)],
  ['a HEAD', ok, { method: 'head' }],
  ['a large body', reply(200, {}, 'x'.repeat(1 << 20))],
  ['gzip', reply(200, { 'content-encoding': 'gzip' }, gzipSync('hello'))],
  ['a redirect', reply(302, { location: '/end?a=1' })],
  ['a manual redirect', reply(302, { location: '/end' }, 'Moved'), { redirect: 'manual' }],
])('answers %s as the global fetch does', async (_, handler, init) => {
  const server = await serve((...given) => (given[1].url === '/' ? handler : ok)(...given));
  const ours = await describeResponse(await clientFor(server).fetch(server.url, init));
  expect(ours).toEqual(await describeResponse(await fetch(server.url, init)));
});

it.each([Request, UndiciRequest])(
  'takes a Request, and sends its body again on a retry',
  async (Kind) => {
    const server = await serve(reply(503), ok);
    const request = new Kind(`${server.url}/a`, {
      method: 'PUT',
      body: 'hello',
      headers: { 'x-a': '1' },
    });
    expect((await clientFor(server).fetch(request as Request)).status).toBe(200);
    const sent = server.received.map(({ method, url, body, headers }) =>
      [method, url, body, headers['x-a']].join(),
    );
    expect(sent).toEqual(['PUT,/a,hello,1', 'PUT,/a,hello,1']);
  },
);

it('sends a Request made from a stream once, and refuses it afterwards', async () => {
  const server = await serve(reply(503), ok);
  const request = new Request(server.url, {
    method: 'PUT',
    body: new Blob(['ab']).stream(),
    duplex: 'half',
  });
  const { fetch } = clientFor(server);
  expect((await fetch(request)).status).toBe(503);
  expect((await failure(fetch(request))).code).toBe('BODY_CONSUMED');
  expect(server.received.map(({ body }) => body)).toEqual(['ab']);
});

it('takes a global FormData, alone or in a Request', async () => {
  const server = await serve(ok);
  const body = new FormData();
  body.append('title', 'Notes');
  await clientFor(server).fetch(server.url, { method: 'POST', body });
  await clientFor(server).fetch(new Request(server.url, { method: 'POST', body }));
  for (const { body, headers } of server.received) {
    const form = await new Response(body, {
      headers: { 'content-type': headers['content-type'] ?? '' },
    }).formData();
    expect([...form]).toEqual([['title', 'Notes']]);
  }
});

it('serves an SDK in place of the global fetch', async () => {
  const server = await serve(drop, json({ id: 7 }));
  const { fetch } = clientFor(server, { idempotencyKeys: true });
  expectTypeOf(fetch).toExtend<typeof globalThis.fetch>();
  expect(await ky.post(server.url, { fetch, json: { a: 1 }, timeout: false }).json()).toEqual({
    id: 7,
  });
});

it("returns the last error status, with the whole call's outcome beside it", async () => {
  const response = await clientFor(await serve(drop, reply(401))).fetch('/', { method: 'DELETE' });
  expect([response.status, outcomeOf(response)]).toEqual([401, 'unknown']);
});

it('rejects with a TypeError when the network fails', async () => {
  const error = await failure(
    clientFor({ url: await deadAddress() }).fetch('/', { method: 'POST' }),
  );
  expect(error).toBeInstanceOf(TypeError);
  expect([error.cause.code, outcomeOf(error)]).toEqual(['CONNECTION_FAILED', 'not-run']);
});

it("keeps the client's credentials on its own origin", async () => {
  const [server, other] = [await serve(ok), await serve(ok)];
  expect((await failure(clientFor(server).fetch(other.url))).code).toBe('INVALID_PATH');
});

it('ends a body at an abort, a cancel, the timeout or the size limit', async () => {
  const drip: Handler = (response) => response.write('a');
  const [server, clock] = [await serve(drip, drip, drip, flood(200)), manualClock()];
  const { fetch } = clientFor(server, { clock, maxResponseSize: 1 << 20 });
  const controller = new AbortController();
  const aborted = await fetch('/', { signal: controller.signal });
  controller.abort();
  expect(await failure(aborted.text())).toBe(controller.signal.reason);
  await (await fetch('/')).body?.cancel();
  await expect.poll(() => server.sockets.size).toBe(0);
  const slow = await fetch('/');
  await clock.advance('30s');
  expect((await failure(slow.text())).code).toBe('TIMEOUT');
  expect((await failure((await fetch('/')).text())).code).toBe('RESPONSE_TOO_LARGE');
});
