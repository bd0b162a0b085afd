import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners, once } from 'node:events';
import { createReadStream } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { manualClock } from 'trysail/testing';
import { describe, expect, it } from 'vitest';
import {
  clientFor,
  deadAddress,
  drop,
  failure,
  flood,
  listen,
  lookupOf,
  ok,
  reply,
  serve,
} from './support.js';

const STREAM = { responseType: 'stream' } as const;

async function* letters(): AsyncGenerator<string> {
  yield* ['a', 'b'];
}

describe.each([
  ['a Node stream', () => Readable.from(letters())],
  ['a web stream', () => new Blob(['ab']).stream()],
  ['an async generator', letters],
])('%s as a body', (_, make) => {
  it.each([
    ['a 503', reply(503), 'HTTP_STATUS'],
    ['a 429', reply(429), 'HTTP_STATUS'],
    ['a 401', reply(401), 'HTTP_STATUS'],
    ['a reset', drop, 'CONNECTION_LOST'],
    ['a 307', reply(307, { location: '/new' }), 'REDIRECT_FAILED'],
  ])('is not sent again after %s', async (_, handler, code) => {
    const server = await serve(handler, ok);
    const client = clientFor(server, { onUnauthorized() {} });
    const body = make();
    expect((await failure(client.put('/', { body, idempotent: true }))).code).toBe(code);
    expect((await failure(client.put('/', { body }))).code).toBe('BODY_CONSUMED');
    expect(server.received.map((request) => request.body)).toEqual(['ab']);
  });

  it('is sent whole after a connection that failed', async () => {
    const server = await serve(ok);
    const addresses = ['127.0.0.2', '127.0.0.1'];
    const lookup = lookupOf(() => addresses.splice(0, 1));
    const client = clientFor({ url: `http://service.test:${server.port}` }, { lookup });
    await client.post('/', { body: make() });
    expect([client.stats().attempts, server.received[0]?.body]).toEqual([2, 'ab']);
  });
});

it('does not send a spent stream again even if verify allows a retry', async () => {
  const server = await serve(drop, ok);
  await failure(
    clientFor(server).post('/', { body: letters(), verify: () => ({ state: 'absent' }) }),
  );
  expect(server.received).toHaveLength(1);
});

it('never lets the server take a broken upload for a whole one', async () => {
  const server = await serve(ok);
  const error = await failure(
    clientFor(server).post('/', { body: createReadStream('/no/such/file') }),
  );
  expect([error.cause.code, server.received]).toEqual(['ENOENT', []]);
});

it('closes a stream that it never got to send', async () => {
  const body = createReadStream(new URL(import.meta.url));
  await failure(clientFor({ url: await deadAddress() }).post('/', { body }));
  expect(body.destroyed).toBe(true);
});

it('keeps uploading while the answer streams back', async () => {
  const server = await listen(createServer((request, response) => request.pipe(response)));
  const body = new PassThrough();
  body.write('a');
  const { data } = await clientFor(server).post('/', { body, ...STREAM });
  body.end('b');
  expect(await text(data)).toBe('ab');
});

/** A server that sends one byte, and leaves the rest to the test. */
async function dripping(type = 'text/plain') {
  const responses: ServerResponse[] = [];
  const server = await serve((response) => {
    responses.push(response);
    response.writeHead(200, { 'content-type': type }).write('a');
  });
  const clock = manualClock();
  const client = clientFor(server, { clock, timeout: '5s', attemptTimeout: '1s', retry: false });
  return { server, responses, clock, client };
}

it('times out a whole body that drips', async () => {
  const { server, responses, clock, client } = await dripping();
  const failed = failure(client.get('/'));
  await expect.poll(() => responses.length).toBe(1);
  await clock.advance('600ms');
  await new Promise((written) => responses[0]?.write('b', written));
  await clock.advance('400ms');
  expect((await failed).code).toBe('TIMEOUT');
  await expect.poll(() => server.sockets.size).toBe(0);
});

describe('a streamed response', () => {
  it('can be read after the call has returned, past the time of an attempt', async () => {
    const { responses, clock, client } = await dripping();
    const { signal } = new AbortController();
    const { data } = await client.get('/', { ...STREAM, signal });
    await clock.advance('4s');
    responses[0]?.end('b');
    expect(await text(data)).toBe('ab');
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  it('runs its listeners in the context of its own caller, on a connection that another opened', async () => {
    const { responses, client } = await dripping();
    const context = new AsyncLocalStorage<string>();
    const seenBy = (caller: string) =>
      context.run(caller, async () => {
        const { data } = await client.get('/', STREAM);
        const seen = new Set<unknown>();
        await once(
          data.on('data', () => seen.add(context.getStore())),
          'data',
        );
        responses.at(-1)?.end('b');
        await once(
          data.on('end', () => seen.add(context.getStore())),
          'end',
        );
        return [...seen];
      });
    expect([await seenBy('alice'), await seenBy('bob')]).toEqual([['alice'], ['bob']]);
    expect(client.stats().connections.opened).toBe(1);
  });

  it('frees its connection at the timeout, even if nobody reads it', async () => {
    const { server, clock, client } = await dripping();
    const { data } = await client.get('/', STREAM);
    await clock.advance('5s');
    await expect.poll(() => server.sockets.size).toBe(0);
    expect((await failure(text(data))).message).toContain('Raise streamTimeout');
  });

  it('of server-sent events lasts as long as it is not silent', async () => {
    const { responses, clock, client } = await dripping('text/event-stream');
    const { data } = await client.get('/', STREAM);
    await once(data, 'data');
    for (let event = 0; event < 3; event++) {
      await clock.advance('4s');
      responses[0]?.write('b');
      await once(data, 'data');
    }
    expect(data.destroyed).toBe(false);
    await clock.advance('5s');
    expect(data.errored?.message).toContain('silent for 5s');
  });

  it("ends with the caller's own reason when aborted, or quietly when destroyed", async () => {
    const { server, client } = await dripping();
    const controller = new AbortController();
    const aborted = await client.get('/', { ...STREAM, signal: controller.signal });
    (await client.get('/', STREAM)).data.destroy();
    const reason = new Error('no longer wanted');
    controller.abort(reason);
    expect(await failure(text(aborted.data))).toBe(reason);
    await expect.poll(() => server.sockets.size).toBe(0);
    expect(client.stats().connections).toMatchObject({ open: 0, busy: 0 });
  });

  it('holds the server back while unread, and meets the size limit when read', async () => {
    const server = await serve(flood(200));
    const { data } = await clientFor(server).get('/', { ...STREAM, maxResponseSize: 8 << 20 });
    await expect.poll(() => server.received[0]?.socket.writableNeedDrain).toBe(true);
    await expect.poll(() => data.readableLength).toBeGreaterThanOrEqual(data.readableHighWaterMark);
    expect(data.readableLength).toBeLessThan(1 << 20);
    expect((await failure(text(data))).code).toBe('RESPONSE_TOO_LARGE');
  });
});
