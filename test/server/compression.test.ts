import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import compression from 'compression';
import { Hono } from 'hono';
import { compress } from 'hono/compress';
import { memoryStore, Refusal } from 'trysail';
import { deadline, idempotency } from 'trysail/express';
import * as forHono from 'trysail/hono';
import { describe, expect, it, onTestFinished } from 'vitest';
import { onExpress, onExpress4, running } from './support/express.js';
import { send, serve } from './support/requests.js';

const json = { text: 'café '.repeat(1000) };
const keyed = () => ({ scope: () => 'alice', store: memoryStore() });

async function expectReadableReplays(url: string, first: string): Promise<void> {
  const accepting = (accepted?: string) =>
    fetch(`${url}/work`, {
      method: 'POST',
      headers: { 'idempotency-key': first, 'accept-encoding': accepted ?? first },
    });
  const original = await accepting();
  expect([original.headers.get('content-encoding'), await original.json()]).toEqual([first, json]);

  for (const accepted of ['identity', `*, ${first};q=0`, 'compress, *;q=0.0, identity']) {
    const replay = await accepting(accepted);
    expect(replay.headers.get('content-encoding')).not.toBe(first);
    expect([replay.headers.get('idempotent-replayed'), await replay.json()]).toEqual([
      'true',
      json,
    ]);
  }
  expect((await send(url, { key: first })).json, 'with no Accept-Encoding').toEqual(json);
  const same = await accepting(`${first.toUpperCase()};q=0.5`);
  expect([same.headers.get('content-encoding'), await same.json()]).toEqual([first, json]);
}

describe.each([onExpress4, onExpress])(
  'a replay on $name is one that its client can read',
  (on) => {
    it.each([
      ['between deadline and idempotency', () => [deadline(), compression(), idempotency(keyed())]],
      ['before both', () => [compression(), deadline(), idempotency(keyed())]],
      ['after both', () => [deadline(), idempotency(keyed()), compression()]],
    ])('with compression() %s', async (_, use) => {
      const { url } = await serve(on, {
        use: use(),
        handle: ({ body }) => (body?.no ? Promise.reject(new Refusal(json.text)) : { json }),
      });
      for (const first of ['br', 'gzip', 'deflate']) await expectReadableReplays(url, first);
      const headers = { 'idempotency-key': 'no', 'content-type': 'application/json' };
      for (const _attempt of [1, 2]) {
        const refused = await fetch(`${url}/work`, {
          method: 'POST',
          headers,
          body: '{"no":true}',
        });
        expect(await refused.json()).toMatchObject({ status: 422, detail: json.text });
      }
    });
  },
);

it("a replay is one that its client can read, with Hono's compress() after idempotency", async () => {
  const app = new Hono().post('/work', forHono.idempotency(keyed()), compress(), (c) =>
    c.json(json),
  );
  const server = await running(createServer(getRequestListener(app.fetch)));
  onTestFinished(() => server.close());
  await expectReadableReplays(server.url, 'gzip');
});
