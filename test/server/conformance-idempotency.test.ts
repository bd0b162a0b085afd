import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type IdempotencyStore, memoryStore } from 'trysail';
import { type IdempotencyOptions, idempotencyKeyOf } from 'trysail/express';
import { describe, expect, it } from 'vitest';
import type { Application, Received, Reply } from './support/application.js';
import { frameworks } from './support/frameworks.js';
import { gate, quietLogger, serve } from './support/requests.js';

/** A store that answers a turn later, so that responses are really held back. */
function distantStore(): IdempotencyStore {
  const later = ([name, method]: [string, any]) => [
    name,
    (...given: unknown[]) => nextTurn().then(() => method(...given)),
  ];
  return Object.fromEntries(
    Object.entries(memoryStore())
      .filter(([name]) => name !== 'inProcess')
      .map(later),
  );
}

const cases = frameworks.flatMap((framework) => [
  { framework, where: 'in memory', makeStore: memoryStore },
  { framework, where: 'at a distance', makeStore: distantStore },
]);

describe.each(cases)(
  'idempotency on $framework.name, with keys $where',
  ({ framework, makeStore }) => {
    async function start(
      answer: (received: Received, run: number) => Reply | Promise<Reply> = (_, run) => ({
        status: 201,
        json: { run },
      }),
      options: Partial<IdempotencyOptions<any>> = {},
      place: (middleware: unknown) => Partial<Application> = (middleware) => ({
        use: [middleware],
      }),
    ) {
      const keys = framework.trysail.idempotency({
        scope: (request) => framework.header(request, 'x-caller'),
        store: makeStore(),
        logger: quietLogger(),
        ...options,
      });
      let runs = 0;
      const app = await serve(framework, {
        ...place(keys),
        handle: (received) => answer(received, ++runs),
      });
      return { ...app, keys, runs: () => runs };
    }

    it.for(['authorization', 'cookie', 'x-api-key'])(
      'replays cookies only to a retry with the same %s',
      async (name) => {
        const cookies = ['session=of-alice'];
        const app = await start(() => ({ headers: { 'set-cookie': cookies }, json: { id: 1 } }));
        const from = (user: string) => app.send({ key: 'k', headers: { [name]: user } });
        const replies = [await from('alice'), await from('bob'), await from('alice')];
        expect(replies.map(({ headers }) => headers['set-cookie'])).toEqual([
          cookies,
          undefined,
          cookies,
        ]);
        expect(replies[1]?.json).toEqual({ id: 1 });
        expect(Object.keys(replies[1]?.headers ?? {}).join()).not.toContain('sealed');
        expect(app.runs()).toBe(1);
      },
    );

    it('runs once, and replays the status, headers and body', async () => {
      const headers = { location: '/transfers/1', 'set-cookie': ['a=1', 'b=2'] };
      const app = await start(({ body, request }) => ({
        status: 201,
        headers,
        json: { ...body, key: idempotencyKeyOf(request) },
      }));
      const first = await app.send({ key: '"k 1"', json: { amount: 10, note: 'café ☕' } });
      const again = await app.send({ key: 'k 1', body: '{ "note": "café ☕",\n "amount": 10 }' });

      expect(first).toMatchObject({
        status: 201,
        headers,
        json: { amount: 10, note: 'café ☕', key: 'k 1' },
      });
      expect(first.headers['idempotent-replayed']).toBeUndefined();
      expect(again).toMatchObject({ status: 201, headers, bytes: first.bytes });
      expect(again.headers).toMatchObject({
        'idempotent-replayed': 'true',
        'content-type': first.headers['content-type'],
      });
      expect(app.keys.stats()).toMatchObject({ started: 1, replayed: 1, running: 0 });
    });

    it('guards one route and leaves the others, keyless requests and GETs alone', async () => {
      const app = await start(undefined, {}, (guard) => ({ guard }));
      const runs: number[] = [];
      for (const sent of [
        { path: '/guarded', key: 'a' },
        { key: 'a' },
        { path: '/guarded' },
        { path: '/guarded', key: 'a', method: 'GET' },
      ]) {
        runs.push((await app.send(sent)).json.run, (await app.send(sent)).json.run);
      }
      expect(runs).toEqual([1, 1, 2, 3, 4, 5, 6, 7]);
    });

    it('keeps callers apart, and refuses a key for another request', async () => {
      const app = await start();
      const sent = { key: 'k', json: { amount: 10 }, path: '/work?a=1&b=2' };
      await app.send(sent);
      expect((await app.send({ ...sent, caller: 'bob' })).json).toEqual({ run: 2 });
      expect((await app.send({ ...sent, path: '/work?b=2&a=1' })).json).toEqual({ run: 1 });
      for (const change of [
        { json: { amount: 11 } },
        { path: '/work?a=2&b=2' },
        { method: 'PATCH' },
      ]) {
        expect(await app.send({ ...sent, ...change })).toMatchObject({
          status: 422,
          json: { code: 'IDEMPOTENCY_KEY_REUSED' },
        });
      }
    });

    it('answers 409 in flight, and keeps the answer of a request whose client left', async () => {
      const { opened, open } = gate();
      const app = await start(() => opened.then(() => ({ json: { done: true } })));
      const leaving = new AbortController();
      const first = app.send({ key: 'k', json: {}, signal: leaving.signal });
      await expect.poll(app.runs).toBe(1);
      leaving.abort();
      await expect(first).rejects.toThrow();

      expect(await app.send({ key: 'k', json: {} })).toMatchObject({
        status: 409,
        headers: { 'x-request-outcome': 'in-flight' },
      });
      open();
      await expect
        .poll(async () => (await app.send({ key: 'k', json: {} })).json)
        .toEqual({ done: true });
      expect(app.runs()).toBe(1);
    });

    it('frees the key after an answer that means "did not run", and keeps any other refusal', async () => {
      const statuses = [401, 429, 429, 401, 402];
      const app = await start((_, run) => {
        if (run % 2 === 0) throw framework.error(statuses[run - 1] as number);
        return { status: statuses[run - 1], json: {} };
      });
      for (const status of [...statuses, 402])
        expect((await app.send({ key: 'k' })).status).toBe(status);
      expect(app.runs()).toBe(5);
    });

    it('replays a 400 or 403 that the handler gave, as it may have written first', async () => {
      const app = await start(({ body }) => {
        if (body.thrown) throw framework.error(body.status);
        return { status: body.status, json: {} };
      });
      const statuses = [400, 403, 405, 413, 415];
      for (const json of statuses.flatMap((status) => [{ status }, { status, thrown: true }])) {
        const sent = { key: Object.values(json).join('-'), json };
        await app.send(sent);
        expect(await app.send(sent)).toMatchObject({
          status: json.status,
          headers: { 'idempotent-replayed': 'true' },
        });
      }
      expect(app.runs()).toBe(10);
    });

    it('waits for an async skip', async () => {
      const app = await start(undefined, {
        skip: async (request) => framework.header(request, 'x-caller') === 'bob',
      });
      for (const caller of ['alice', 'alice', 'bob', 'bob']) await app.send({ key: 'k', caller });
      expect(app.runs()).toBe(3);
    });

    it('takes the key from key(request), and not from the header', async () => {
      const app = await start(({ request }) => ({ json: { key: idempotencyKeyOf(request) } }), {
        key: async (request) => framework.header(request, 'webhook-id'),
        required: true,
      });
      const deliver = (id: string, key?: string, json = {}) =>
        app.send({ key, json, headers: { 'webhook-id': id } });
      expect((await deliver('evt, 1', 'a')).json).toEqual({ key: 'evt, 1' });
      expect((await deliver('evt, 1', 'b')).headers['idempotent-replayed']).toBe('true');
      expect((await deliver('evt 2', 'a')).json).toEqual({ key: 'evt 2' });
      expect((await deliver('evt 2', 'a', { other: 1 })).json.code).toBe('IDEMPOTENCY_KEY_REUSED');
      expect((await deliver('x'.repeat(256))).json.code).toBe('IDEMPOTENCY_KEY_INVALID');
      expect((await app.send({ key: 'a' })).json.code).toBe('IDEMPOTENCY_KEY_MISSING');
      expect(app.runs()).toBe(2);
    });

    it('replays a redelivery whose body has changed, with compareBody off', async () => {
      const app = await start(undefined, { compareBody: false });
      await app.send({ key: 'k', json: { delivery: 1 } });
      expect((await app.send({ key: 'k', json: { delivery: 2 } })).json).toEqual({ run: 1 });
      expect((await app.send({ key: 'k', json: {}, method: 'PATCH' })).status).toBe(422);
    });

    it('does not run again after a handler throws, until recover settles it', async () => {
      const verdicts = [
        { state: 'unsure' },
        { state: 'done', value: { status: 201, body: { id: 7 } } },
      ] as const;
      let asked = 0;
      const app = await start(() => Promise.reject(new Error('Half done.')), {
        recover: () => verdicts[asked++] ?? { state: 'absent' },
      });
      expect((await app.send({ key: 'k' })).status).toBe(500);
      expect(await app.send({ key: 'k' })).toMatchObject({
        status: 500,
        headers: { 'x-request-outcome': 'unknown' },
        json: { code: 'IDEMPOTENCY_OUTCOME_UNKNOWN' },
      });
      expect(await app.send({ key: 'k' })).toMatchObject({ status: 201, json: { id: 7 } });
      expect(await app.send({ key: 'k' })).toMatchObject({ status: 201, json: { id: 7 } });
      expect([app.runs(), asked]).toEqual([1, 2]);
    });

    it("names a client's own fault in a problem document", async () => {
      const app = await start(undefined, { required: true, maxBodySize: 2000 });
      const faults = [
        [{}, 400, 'IDEMPOTENCY_KEY_MISSING'],
        [{ key: 'x'.repeat(256) }, 400, 'IDEMPOTENCY_KEY_INVALID'],
        [{ key: '"open' }, 400, 'IDEMPOTENCY_KEY_INVALID'],
        [{ headers: { 'idempotency-key': ['a', 'b'] } }, 400, 'IDEMPOTENCY_KEY_INVALID'],
        [{ key: 'k', caller: null }, 400, 'IDEMPOTENCY_SCOPE_MISSING'],
        [{ key: 'k', json: { note: 'x'.repeat(2000) } }, 413, 'IDEMPOTENCY_BODY_TOO_LARGE'],
        [{ key: 'k', body: '['.repeat(300) + ']'.repeat(300) }, 400, 'IDEMPOTENCY_BODY_TOO_DEEP'],
      ] as const;
      for (const [sent, status, code] of faults) {
        expect(await app.send(sent as never)).toMatchObject({
          status,
          headers: { 'content-type': 'application/problem+json' },
          json: { status, code, detail: expect.any(String) },
        });
      }
      expect((await app.send({ key: 'x'.repeat(255) })).json).toEqual({ run: 1 });
    });

    it('replays a streamed binary body and an empty one, and reads a chunked request', async () => {
      const chunks = Array.from({ length: 20 }, () => randomBytes(30_000));
      const app = await start(({ body }) =>
        body?.stream ? { stream: Readable.from(chunks) } : { status: 204 },
      );
      for (const replayed of [undefined, 'true']) {
        const streamed = await app.send({ key: 'stream', body: ['{"stream"', ':true}'] });
        const empty = await app.send({ key: 'empty' });
        expect(streamed.bytes.equals(Buffer.concat(chunks))).toBe(true);
        expect([empty.status, empty.bytes.length, empty.headers['idempotent-replayed']]).toEqual([
          204,
          0,
          replayed,
        ]);
      }
      expect(app.runs()).toBe(2);
    });

    it('sends a response past the limit whole, and then says that it was not kept', async () => {
      const chunks = Array.from({ length: 20 }, () => randomBytes(30_000));
      const long = { text: 'x'.repeat(60_000) };
      const app = await start(
        ({ body }) => (body.stream ? { stream: Readable.from(chunks) } : { json: long }),
        { maxResponseSize: 50_000 },
      );
      expect(
        (await app.send({ key: 'a', json: { stream: true } })).bytes.equals(Buffer.concat(chunks)),
      ).toBe(true);
      expect((await app.send({ key: 'b', json: {} })).json).toEqual(long);
      const notKept = {
        status: 500,
        json: { code: 'IDEMPOTENCY_RESPONSE_NOT_KEPT', originalStatus: 200 },
      };
      expect(await app.send({ key: 'a', json: { stream: true } })).toMatchObject(notKept);
      expect(await app.send({ key: 'b', json: {} })).toMatchObject(notKept);
      expect(app.runs()).toBe(2);
    });

    it('asks a keyless double submit to confirm', async () => {
      const app = await start(undefined, { duplicateWindow: '1h' });
      await app.send({ json: { amount: 10 } });
      const second = await app.send({ json: { amount: 10 } });
      expect(second).toMatchObject({ status: 409, json: { code: 'DUPLICATE_REQUEST' } });
      expect(
        (await app.send({ json: { amount: 10 }, key: second.json.confirmationKey })).json,
      ).toEqual({ run: 2 });
      expect((await app.send({ json: { amount: 11 } })).json).toEqual({ run: 3 });
      expect((await app.send({ json: { amount: 10 }, caller: 'bob' })).json).toEqual({ run: 4 });
    });

    it('answers 503, marked as not run, when the store is down', async () => {
      const app = await start(undefined, {
        store: { ...makeStore(), claim: () => Promise.reject(new Error('Down.')) },
      });
      expect(await app.send({ key: 'k' })).toMatchObject({
        status: 503,
        headers: { 'x-request-outcome': 'not-run' },
      });
      expect(app.runs()).toBe(0);
    });

    it('fails loudly on a scope that would be the same for everyone', async () => {
      const app = await start(undefined, { scope: async () => ({ id: 1 }) as never });
      expect((await app.send({ key: 'k' })).status).toBe(500);
      expect(app.runs()).toBe(0);
    });
  },
);
