import { randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { deflateRawSync, deflateSync } from 'node:zlib';
import express from 'express';
import { memoryStore } from 'trysail';
import { idempotency } from 'trysail/express';
import { describe, expect, it } from 'vitest';
import { withDoubt } from '../../src/core/doubt.js';
import { isRetryPointless } from '../../src/core/retry-advice.js';
import { recordingLogger } from '../policies/scenario.js';
import { clientFor, failure, type Handler, listen, ok, reply, serve } from './support.js';

it('reads Retry-After: 1.2', async () => {
  const client = clientFor(await serve(reply(429, { 'retry-after': '1.2' })), { retry: false });
  expect((await failure(client.get('/'))).retryAfter).toBe(1200);
});

it.for([
  [421, {}],
  [403, { 'retry-after': '0' }],
  [400, { 'stripe-should-retry': 'true' }],
] as const)('retries a POST after %i with %o, as after 429', async ([status, headers]) => {
  const server = await serve(reply(status, headers), ok);
  expect((await clientFor(server).post('/')).status).toBe(200);
});

it('reads 24 KB of headers, and does not ask again for more than it can hold', async () => {
  const cookies = (size: number) => reply(200, { 'set-cookie': 'a'.repeat(size) });
  const server = await serve(cookies(24_000), cookies(100_000));
  const client = clientFor(server);
  expect((await client.get('/')).headers['set-cookie']?.[0]).toHaveLength(24_000);
  expect(await failure(client.get('/'))).toMatchObject({
    code: 'RESPONSE_TOO_LARGE',
    outcome: 'unknown',
  });
  expect(server.received).toHaveLength(2);
});

describe.for([
  ['with', deflateSync],
  ['without', deflateRawSync],
] as const)('deflate %s a zlib wrapper', ([, deflate]) => {
  const headers = { 'content-encoding': 'deflate' };
  const content = randomBytes(300_000);
  const packed = deflate(content);
  const streamFrom = async (handler: Handler, maxResponseSize?: number) => {
    const client = clientFor(await serve(handler));
    const { data } = await client.get('/', { responseType: 'stream', maxResponseSize });
    return { client, data };
  };

  it('is read whole, and as a stream', async () => {
    const client = clientFor(await serve(reply(200, headers, packed)));
    expect((await client.get('/', { responseType: 'bytes' })).data.equals(content)).toBe(true);
    const { data } = await streamFrom(reply(200, headers, packed));
    expect((await buffer(data)).equals(content)).toBe(true);
  });

  it('fails as a stream if it is cut short, breaks off or is too large', async () => {
    const short = await streamFrom(reply(200, headers, packed.subarray(0, 200_000)));
    expect(await failure(buffer(short.data))).toMatchObject({ code: 'Z_BUF_ERROR' });
    const broken = await streamFrom((response, { socket }) =>
      response.writeHead(200, headers).write(packed.subarray(0, 200_000), () => socket.end()),
    );
    expect(await failure(buffer(broken.data))).toMatchObject({ code: 'CONNECTION_LOST' });
    const bomb = deflate(Buffer.alloc(5_000_000));
    const large = await streamFrom(
      (response) => response.writeHead(200, headers).write(bomb),
      100_000,
    );
    expect(await failure(buffer(large.data))).toMatchObject({ code: 'RESPONSE_TOO_LARGE' });
    await expect.poll(() => large.client.stats().connections.busy).toBe(0);
  });

  it('frees its connection when the reader stops', async () => {
    const { client, data } = await streamFrom((response) =>
      response.writeHead(200, headers).write(packed.subarray(0, 100)),
    );
    for await (const _ of data) break;
    await expect.poll(() => client.stats().connections.busy).toBe(0);
  });
});

it('says that a key is in doubt, does not retry it, and blames no server', async () => {
  let runs = 0;
  const app = express().post(
    '/',
    idempotency({ store: memoryStore(), scope: () => 'all', logger: recordingLogger() }),
    (_, response) => {
      runs++;
      response.status(500).end();
    },
  );
  const client = clientFor(await listen(createServer(app)), { idempotencyKeys: true });
  const error = await failure(client.post('/'));
  expect(error).toMatchObject({
    outcome: 'unknown',
    retryable: false,
    message: expect.stringContaining('key is in doubt'),
  });
  expect([runs, client.stats().attempts, isRetryPointless(error)]).toEqual([1, 2, true]);
  expect(client.policy.circuitBreaker?.stats().recentFailures).toBe(1);
});

it("takes a keyed 409 for a key in flight when the operation's earlier attempt is in doubt", async () => {
  const client = clientFor(await serve(reply(409), reply(409), ok), { idempotencyKeys: true });
  const send = () => client.post('/', { idempotencyKey: 'order-17' });
  expect((await failure(send())).outcome).toBe('refused');
  expect((await withDoubt(send)).status).toBe(200);
});
