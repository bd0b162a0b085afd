import multipart from '@fastify/multipart';
import Fastify from 'fastify';
import { memoryStore } from 'trysail';
import { idempotency } from 'trysail/fastify';
import { expect, it, onTestFinished } from 'vitest';

it.for([true, 'keyValues'] as const)(
  'tells uploads apart with attachFieldsToBody: %s',
  async (attachFieldsToBody) => {
    let runs = 0;
    const app = Fastify({ forceCloseConnections: true });
    await app.register(multipart, { attachFieldsToBody });
    await app.register(idempotency({ scope: () => 'alice', store: memoryStore() }));
    app.post('/', async () => ++runs);
    const url = await app.listen({ host: '127.0.0.1', port: 0 });
    onTestFinished(() => app.close());
    async function upload(title: string, text: string) {
      const body = new FormData();
      body.set('title', title);
      for (const page of ['cover', text]) body.append('pages', new Blob([page]), 'page.txt');
      const response = await fetch(url, {
        method: 'POST',
        headers: { 'idempotency-key': 'k' },
        body,
      });
      return response.status;
    }

    expect([await upload('a', 'one'), await upload('a', 'one')]).toEqual([200, 200]);
    expect([await upload('a', 'two'), await upload('b', 'one')]).toEqual([422, 422]);
    expect(runs).toBe(1);
  },
);
