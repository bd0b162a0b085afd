import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import axios from 'axios';
import got from 'got';
import ky from 'ky';
import {
  bulkhead,
  circuitBreaker,
  outcomeOf,
  pipeline,
  Refusal,
  retry,
  singleRequest,
  timeout,
} from 'trysail';
import { manualClock } from 'trysail/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectionRefused, failing, failingWith, httpError, never } from './scenario.js';

const plain = pipeline();
const quickly = { backoff: { initial: 0 } };

describe("other clients' real errors", () => {
  const server = createServer((request, response) =>
    response.writeHead(Number(request.url?.slice(1))).end(),
  );
  const urlOf = (listening: typeof server) =>
    `http://127.0.0.1:${(listening.address() as AddressInfo).port}`;
  let closedUrl = '';
  beforeAll(async () => {
    const closed = createServer();
    await Promise.all(
      [server, closed].map((each) => once(each.listen(0, '127.0.0.1'), 'listening')),
    );
    closedUrl = urlOf(closed);
    closed.close();
  });
  afterAll(() => void server.close());

  const clients: [string, (url: string) => Promise<unknown>][] = [
    ['axios', (url) => axios.get(url, { proxy: false })],
    ['got', (url) => got(url, { retry: { limit: 0 } })],
    ['ky', (url) => ky(url, { retry: 0 })],
  ];

  test.for(clients)('%s', async ([, get]) => {
    const outcomes = async (options: object) => {
      const urls = [
        ...[404, 408, 429, 503].map((status) => `${urlOf(server)}/${status}`),
        closedUrl,
      ];
      const results = await Promise.all(urls.map((url) => plain.settle(() => get(url), options)));
      return results.map((result) => !result.ok && result.outcome);
    };
    expect(await outcomes({})).toEqual(['refused', 'unknown', 'unknown', 'unknown', 'unknown']);
    expect(await outcomes({ classify: singleRequest })).toEqual([
      'refused',
      'unknown',
      'not-run',
      'unknown',
      'not-run',
    ]);
  });
});

test.for([
  [new Refusal('no'), 'refused'],
  [{ statusCode: 402, type: 'StripeCardError' }, 'refused'],
  [{ statusCode: 409, code: 'idempotency_key_in_use' }, 'unknown'],
  [httpError(409), 'refused'],
  [httpError(409, { 'retry-after': '1' }), 'unknown'],
  [new TypeError('a bug'), 'unknown'],
  ['text', 'unknown'],
  [undefined, 'unknown'],
])('%o is %s, and comes back as it was thrown', async ([error, outcome]) => {
  const result = await plain.settle(() => Promise.reject(error));
  expect(result).toEqual({ ok: false, error, outcome, attempts: 1 });
  expect(!result.ok && result.error).toBe(error);
  expect(outcomeOf(error)).toBe(outcome);
});

test('an action that debits and then meets a refused connection is not retried as safe', async () => {
  const { action, calls } = failingWith(connectionRefused());
  const result = await retry({ idempotent: false, ...quickly }).settle(action);
  expect(result).toMatchObject({ ok: false, outcome: 'unknown' });
  expect(calls).toHaveLength(1);
});

test("nor is one that debits and then meets another policy's open breaker", async () => {
  const inner = circuitBreaker();
  inner.isolate();
  const error = await retry({ idempotent: false })
    .run(() => inner.run(() => 1))
    .catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'CIRCUIT_OPEN', outcome: 'unknown' });
  expect(outcomeOf(error)).toBe('unknown');
});

test('singleRequest lets a refused connection be retried', async () => {
  const { action } = failingWith(connectionRefused());
  expect(
    await retry({ idempotent: false, ...quickly }).run(action, { classify: singleRequest }),
  ).toBe('ok');
});

test('doubt outlasts a later refusal, also for an outer call', async () => {
  const unauthorized = httpError(401);
  const { action } = failingWith(new Error('reset'), unauthorized);
  const result = await plain.settle(() => retry({ idempotent: true, ...quickly }).run(action), {
    classify: singleRequest,
  });
  expect(result).toMatchObject({ error: unauthorized, outcome: 'unknown' });
  expect(outcomeOf(unauthorized)).toBe('unknown');
});

test('an abort reason shared by a running and a queued call stays in doubt', async () => {
  const slots = bulkhead({ running: 1, queued: 1 });
  const controller = new AbortController();
  const calls = [1, 2].map(() => slots.settle(never, { signal: controller.signal }));
  controller.abort(new Error('stop'));
  expect(await Promise.all(calls)).toMatchObject([{ outcome: 'unknown' }, { outcome: 'not-run' }]);
  expect(outcomeOf(controller.signal.reason)).toBe('unknown');
});

test('a timeout that ends a call still in a queue did not run', async () => {
  const clock = manualClock();
  const slots = bulkhead({ running: 1, queued: 1 });
  void slots.run(never);
  const queued = pipeline(timeout(10, { clock }), slots).settle(never);
  await clock.advance(10);
  expect(await queued).toMatchObject({
    error: { code: 'TIMEOUT', outcome: 'not-run' },
    attempts: 0,
  });
});

test('a classify that gives nonsense leaves the doubt', async () => {
  expect(await plain.settle(failing(), { classify: () => 'fine' as never })).toMatchObject({
    outcome: 'unknown',
  });
});
