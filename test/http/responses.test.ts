import { text } from 'node:stream/consumers';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { HttpError } from 'trysail/http';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { clientFor, failure, flood, type Handler, json, ok, reply, serve } from './support.js';

const typed = (type: string, body: string | Buffer): Handler =>
  reply(200, { 'content-type': type }, body);

it.each([
  ['JSON', json({ a: 1 }), { a: 1 }],
  ['a JSON suffix', typed('application/hal+JSON; charset=utf-8', '[1]'), [1]],
  ['JSON after a byte order mark', typed('application/json', '\ufeff[1]'), [1]],
  ['text that looks like JSON', typed('text/plain', '[1]'), '[1]'],
  ['Latin-1', typed('text/plain; charset="ISO-8859-1"', Buffer.from([0xe9])), 'é'],
  ['an unknown charset', typed('text/plain; charset=binary', 'é'), 'é'],
  ['no content', reply(204, { 'content-type': 'application/json' }), undefined],
])('reads %s', async (_, handler, data) => {
  expect((await clientFor(await serve(handler)).get('/')).data).toEqual(data);
});

it('gives text, bytes, JSON or a stream on request', async () => {
  const client = clientFor(await serve(typed('text/plain', '[1]')));
  expect((await client.get('/', { responseType: 'text' })).data).toBe('[1]');
  expect((await client.get('/', { responseType: 'json' })).data).toEqual([1]);
  expect((await client.get('/', { responseType: 'bytes' })).data).toEqual(Buffer.from('[1]'));
  expect(await text((await client.get('/', { responseType: 'stream' })).data)).toBe('[1]');
});

it('reads past early hints, and joins repeated headers but not cookies', async () => {
  const server = await serve((response) => {
    response.writeEarlyHints({ link: '</a.css>; rel=preload' });
    response.writeHead(201, { 'X-A': ['1', '2'], 'set-cookie': 'a=1' }).end();
  });
  expect(await clientFor(server).get('/')).toMatchObject({
    status: 201,
    headers: { 'x-a': '1, 2', 'set-cookie': ['a=1'] },
  });
});

it("returns a schema's output, and does not retry a mismatch", async () => {
  const server = await serve(json({ views: '7' }), json({ views: [] }));
  const client = clientFor(server);
  const schema = z.object({ views: z.string().transform(async (views) => Number(views)) });
  expect((await client.get('/', { schema })).data).toEqual({ views: 7 });
  expect(await failure(client.get('/', { schema }))).toMatchObject({
    code: 'SCHEMA_MISMATCH',
    outcome: 'unknown',
    message: expect.stringContaining('views: '),
  });
  expect(server.received).toHaveLength(2);
});

it('does not call a POST refused because its answer is not JSON', async () => {
  const client = clientFor(await serve(typed('application/json', '{"a":')));
  expect(await failure(client.post('/'))).toMatchObject({
    code: 'INVALID_RESPONSE',
    outcome: 'unknown',
  });
});

it('throws HttpError with the status, headers and data', async () => {
  const broken = reply(400, { 'content-type': 'application/json' }, '<html>');
  const client = clientFor(await serve(json({ why: 'no' }, 404, { 'x-a': '1' }), broken));
  const error = await failure(client.get('/a'));
  expect(error).toBeInstanceOf(HttpError);
  expect([error.status, error.headers['x-a'], error.data]).toEqual([404, '1', { why: 'no' }]);
  expect((await failure(client.get('/a'))).data).toBe('<html>');
});

it('never takes a body that was cut short for a whole one', async () => {
  const cutShort: Handler = (response, { socket }) =>
    response.writeHead(200, { 'content-length': 10 }).write('12345', () => socket.end());
  const client = clientFor(await serve(cutShort), { retry: false });
  expect(await failure(client.get('/'))).toMatchObject({ code: 'CONNECTION_LOST' });
});

/** Sends the last byte only once the client has begun to read. */
function inTwoParts(encoding: string, body: Buffer) {
  let finish = (): void => {};
  const handler: Handler = (response) => {
    response.writeHead(200, { 'content-encoding': encoding }).write(body.subarray(0, -1));
    finish = () => response.end(body.subarray(-1));
  };
  return { handler, finish: () => finish() };
}

describe.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
  ['GZIP, br', (body: Buffer) => brotliCompressSync(gzipSync(body))],
])('%s', (encoding, compress) => {
  const body = compress(Buffer.alloc(100_000, 'x'));

  it('is decompressed, and counted against the limit afterwards', async () => {
    const client = clientFor(await serve(reply(200, { 'content-encoding': encoding }, body)));
    expect((await client.get('/', { maxResponseSize: 100_000 })).data).toBe('x'.repeat(100_000));
    const error = await failure(client.get('/', { maxResponseSize: 99_999 }));
    expect(error.code).toBe('RESPONSE_TOO_LARGE');
  });

  it('is the same in a stream', async () => {
    const { handler, finish } = inTwoParts(encoding, body);
    const client = clientFor(await serve(handler));
    const read = async (maxResponseSize: number) => {
      const { data } = await client.get('/', { responseType: 'stream', maxResponseSize });
      finish();
      return text(data);
    };
    expect(await read(100_000)).toHaveLength(100_000);
    expect((await failure(read(99_999))).code).toBe('RESPONSE_TOO_LARGE');
  });
});

it('refuses a corrupt compressed body, but accepts an empty one', async () => {
  const gzip = { 'content-encoding': 'gzip' };
  const client = clientFor(
    await serve(reply(200, gzip, gzipSync('abc').subarray(0, 12)), reply(200, gzip)),
  );
  expect((await failure(client.get('/'))).code).toBe('INVALID_RESPONSE');
  expect((await client.get('/')).status).toBe(200);
});

describe('the size limit', () => {
  it('stops a body that never ends at 32 MiB, and does not fetch it again', async () => {
    const server = await serve(flood(200));
    const error = await failure(clientFor(server, { attemptTimeout: '30s' }).get('/'));
    expect(error.message).toContain('larger than 33554432 bytes');
    expect(server.received).toHaveLength(1);
    await expect.poll(() => server.sockets.size).toBe(0);
  });

  it('refuses a declared length at once, except for HEAD', async () => {
    const server = await serve((response) =>
      response.writeHead(200, { 'content-length': 1e9 }).flushHeaders(),
    );
    expect((await failure(clientFor(server).get('/'))).code).toBe('RESPONSE_TOO_LARGE');
    expect((await clientFor(server).head('/')).status).toBe(200);
  });

  it('keeps the status of an error whose body never ends', async () => {
    const client = clientFor(await serve(flood(403)), { maxResponseSize: 1000 });
    const error = await failure(client.post('/'));
    expect([error.status, error.outcome, error.data]).toEqual([403, 'refused', undefined]);
    expect(error.cause.code).toBe('RESPONSE_TOO_LARGE');
  });
});

it('is not blocked by large error bodies on a pool of two connections', async () => {
  const large = reply(500, {}, Buffer.alloc(1 << 20));
  const server = await serve((...given) => (given[1].url === '/ok' ? ok : large)(...given));
  const client = clientFor(server, { connections: 2, circuitBreaker: false });
  const calls = Array.from({ length: 6 }, () => failure(client.get('/')));
  const unread = Array.from({ length: 4 }, () => client.fetch('/'));
  const statuses = (await Promise.all([...calls, ...unread])).map((result) => result.status);
  expect(statuses).toEqual(Array(10).fill(500));
  expect((await client.get('/ok')).status).toBe(200);
  expect(server.counts.accepted).toBe(2);
});
