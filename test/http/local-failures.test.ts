import { createReadStream, mkdtempSync, openAsBlob, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { httpClient } from 'trysail/http';
import { manualClock } from 'trysail/testing';
import { expect, it } from 'vitest';
import { withDoubt } from '../../src/core/doubt.js';
import { isRetryPointless } from '../../src/core/retry-advice.js';
import { clientFor, deadAddress, failure, ok, reply, serve } from './support.js';

const missing = () => createReadStream(join(import.meta.dirname, 'no-such-file'));

async function blobOfDeletedFile(): Promise<Blob> {
  const folder = mkdtempSync(join(tmpdir(), 'trysail-'));
  writeFileSync(join(folder, 'report'), 'text');
  const blob = await openAsBlob(join(folder, 'report'));
  rmSync(folder, { recursive: true });
  return blob;
}

async function formOfDeletedFile(): Promise<FormData> {
  const form = new FormData();
  form.set('report', await blobOfDeletedFile());
  return form;
}

async function* breaksOff() {
  yield 'the start';
  throw new Error('The disk failed.');
}

it.for([
  ['a file that does not exist', 'not-run', missing],
  ['a function that opens such a file', 'not-run', () => missing],
  ['a form whose file is gone', 'not-run', formOfDeletedFile],
  ['a Blob whose file is gone', 'unknown', blobOfDeletedFile],
  ['a stream that breaks off', 'unknown', breaksOff],
] as const)('twenty uploads of %s are %s, and blame no server', async ([, outcome, make]) => {
  const server = await serve(ok);
  const client = clientFor(server);
  for (let count = 0; count < 20; count++) {
    const error = await failure(client.put('/', { body: await make() }));
    expect(error).toMatchObject({ code: 'BODY_FAILED', outcome, cause: expect.any(Error) });
  }
  expect(client.policy.circuitBreaker?.stats()).toMatchObject({
    state: 'closed',
    recentFailures: 0,
  });
  expect(client.stats().connections.busy).toBe(0);
  await expect.poll(() => server.sockets.size).toBe(0);
  if (outcome === 'not-run') expect(server.counts.bytes).toBe(0);
});

it('a stream that was used up ends this call, but a later one with a new stream may succeed', async () => {
  const server = await serve(reply(429));
  const error = await failure(clientFor(server).post('/', { body: Readable.from(['text']) }));
  expect([server.received.length, error.retryable, isRetryPointless(error)]).toEqual([
    1,
    false,
    false,
  ]);
});

it('a failure before the policy is in doubt when an earlier attempt was', async () => {
  const client = clientFor(await serve(ok));
  const body = await formOfDeletedFile();
  expect((await failure(withDoubt(() => client.post('/', { body })))).outcome).toBe('unknown');
  await client.close();
  expect(await failure(withDoubt(() => client.post('/')))).toMatchObject({
    code: 'CLOSED',
    outcome: 'unknown',
  });
  expect(await failure(client.post('/', { body: missing() }))).toMatchObject({
    code: 'CLOSED',
    outcome: 'not-run',
  });
});

it.for([
  `/teams/7/members/${encodeURIComponent('..')}`,
  '/teams/7/members/.',
  '/teams/../members/3',
  '/teams/7/members/%2E%2e?force=1',
  '/teams/7/members/.\t.',
  '/teams/7/members/.. ',
  '/teams/7/members\\..',
  '..',
])('refuses the path %j', async (path) => {
  const server = await serve(ok);
  const client = clientFor(server);
  const whole = `${server.url}/${path}`;
  for (const call of [
    () => client.delete(path),
    () => client.delete(whole),
    () => client.fetch(whole),
  ]) {
    expect(await failure(call())).toMatchObject({ code: 'INVALID_PATH' });
  }
  expect(server.received).toEqual([]);
});

it('sends once, whatever an interceptor does', async () => {
  const server = await serve(reply(500), reply(404));
  const client = clientFor(server);
  const remove = client.intercept((_, send) => send().catch(() => send()));
  expect(await failure(client.post('/'))).toMatchObject({
    code: 'INVALID_OPTION',
    outcome: 'unknown',
  });
  expect(server.received).toHaveLength(1);
  remove();
  client.intercept((_, send) => void send() as never);
  expect(await failure(client.post('/'))).toMatchObject({
    code: 'INVALID_OPTION',
    outcome: 'unknown',
  });
  await expect.poll(() => client.stats().connections.busy).toBe(0);
  expect(server.received).toHaveLength(2);
});

it('a default client, at 20 calls a second to a service that is down, soon rejects each at once', async () => {
  const clock = manualClock();
  const logger = { info() {}, warn() {}, error() {} };
  const client = httpClient({ baseUrl: await deadAddress(), clock, logger });
  for (let calls = 0; calls < 1000 && client.policy.circuitBreaker?.state !== 'open'; calls++) {
    client.get('/').catch(() => {});
    await new Promise(setImmediate);
    await clock.advance(50);
  }
  // The clock stands still from here, so a call that waited would never end.
  expect(await failure(client.get('/'))).toMatchObject({
    code: 'CIRCUIT_OPEN',
    outcome: 'not-run',
  });
});

it("an error shows a path's names and ids, but not a webhook's token", async () => {
  const client = clientFor(await serve(reply(404)));
  const path = '/GetCustomerPaymentMethods/0b8f1c1e-6a3d-4f0e-9d57-2f6c1f0a7b11/';
  const { message } = await failure(client.post(`${path}dUmmy0dUmmy1dUmmy2dUmmy3`));
  expect(message).toContain(`${path}dUmm...`);
});
