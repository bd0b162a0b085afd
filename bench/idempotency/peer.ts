import { Idempotency } from '@node-idempotency/core';
import { MemoryStorageAdapter } from '@node-idempotency/storage-adapter-memory';
import { RedisStorageAdapter } from '@node-idempotency/storage-adapter-redis';
import type { FastifyInstance, FastifyRequest } from 'fastify';

/** Wires @node-idempotency/core in with the two hooks that it needs. `store` is `'memory'` or a Redis URL. */
export async function addPeer(app: FastifyInstance, store: string): Promise<void> {
  const storage =
    store === 'memory' ? new MemoryStorageAdapter() : new RedisStorageAdapter({ url: store });
  if (storage instanceof RedisStorageAdapter) await storage.connect();
  const peer = new Idempotency(storage);
  const describe = ({ method, headers, url, body }: FastifyRequest) => ({
    method,
    headers,
    path: url,
    body: body as Record<string, unknown>,
  });

  app.addHook('preHandler', async (request, reply) => {
    const stored = await peer.onRequest(describe(request));
    if (stored)
      return reply
        .code(stored.additional?.status as number)
        .header('x-replayed', 'true')
        .send(stored.body);
  });
  app.addHook('onSend', async (request, reply, body) => {
    if (reply.hasHeader('x-replayed')) return body;
    await peer.onResponse(describe(request), { body, additional: { status: reply.statusCode } });
    return body;
  });
}
