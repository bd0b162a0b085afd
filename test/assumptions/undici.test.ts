import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { clientFor, failure, listen } from '../http/support.js';

/** Sends a head, and returns the streamed response with the socket that its body is to go on. */
async function streamAfter(head: string) {
  let socket!: Socket;
  const server = await listen(
    createServer((accepted) => {
      socket = accepted.once('data', () => socket.write(`HTTP/1.1 200 OK\r\n${head}\r\n\r\n`));
    }),
  );
  const client = clientFor(server);
  const { data } = await client.get('/', { responseType: 'stream' });
  return { client, data, socket };
}

describe('a streamed body', () => {
  // The size at which the stream asks undici to pause, so that it pauses on the last byte.
  const body = 'x'.repeat(64 * 1024);

  it.each([
    ['a length', `content-length: ${body.length}`, body],
    ['no length', 'connection: close', body],
  ])('with %s is whole though the server hangs up before it is read', async (_, head, sent) => {
    const { data, socket } = await streamAfter(head);
    await once(socket.end(sent), 'close');
    expect((await buffer(data)).length).toBe(body.length);
  });

  it('in chunks is whole though the server hangs up before it is read', async () => {
    const { data, socket } = await streamAfter('transfer-encoding: chunked');
    await new Promise((resolve) => socket.end(`10000\r\n${body}\r\n0\r\n\r\n`, () => resolve(0)));
    await expect.poll(() => data.readableLength).toBe(body.length);
    expect((await buffer(data)).length).toBe(body.length);
  });

  it.each([
    ['a length', 'content-length: 10', 'short'],
    ['a length, on a closing connection', 'content-length: 10\r\nconnection: close', 'short'],
    ['chunks', 'transfer-encoding: chunked', '5\r\nshort\r\n'],
    [
      'chunks, on a closing connection',
      'transfer-encoding: chunked\r\nconnection: close',
      '5\r\nshort\r\n',
    ],
  ])('with %s fails if it is cut short', async (_, head, sent) => {
    const { data, socket } = await streamAfter(head);
    socket.end(sent);
    expect(await failure(buffer(data))).toMatchObject({ code: 'CONNECTION_LOST' });
  });

  it.each(['gzip', 'br'])('that claims %s may turn out empty', async (coding) => {
    const { data, socket } = await streamAfter(
      `transfer-encoding: chunked\r\ncontent-encoding: ${coding}`,
    );
    socket.write('0\r\n\r\n');
    expect((await buffer(data)).length).toBe(0);
  });
});

describe('a whole response', () => {
  async function answering(text: string) {
    const server = createServer((socket) => socket.on('data', () => socket.write(text)));
    return clientFor(await listen(server));
  }

  it('of 204 is a success though it declares a length', async () => {
    const client = await answering('HTTP/1.1 204 No Content\r\ncontent-length: 12\r\n\r\n');
    expect(await client.post('/')).toMatchObject({ status: 204, data: undefined });
  });

  it('of 304 has no fault in the length that it repeats', async () => {
    const client = await answering('HTTP/1.1 304 Not Modified\r\ncontent-length: 12\r\n\r\n');
    const error = await failure(client.get('/'));
    expect([error.status, error.cause]).toEqual([304, undefined]);
  });

  it('is read past early hints', async () => {
    const client = await answering(
      'HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok',
    );
    expect((await client.get('/')).data).toBe('ok');
  });
});
