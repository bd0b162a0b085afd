import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { redisStore } from 'trysail/redis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { storeConformance } from '../idempotency/store-conformance.js';
import { useRedis } from '../limits/support/redis.js';
import { describeWith } from '../support/describe-with.js';

const RATE = { limit: 5, per: 3_600_000 };

for (const kind of ['single', 'cluster'] as const) {
  describeWith('redis', `a client of a ${kind} Redis`, () => {
    const redis = useRedis(kind);

    describe('with stringNumbers', () => {
      storeConformance(() => redisStore(redis.connect({ stringNumbers: true })).idempotency);
    });

    it('with enableAutoPipelining reaches keys on every node', async () => {
      const store = redisStore(redis.connect({ enableAutoPipelining: true }));
      await redis.onEach('script', 'flush');
      const permits = await Promise.all(
        Array.from({ length: 30 }, (_, index) => store.takePermit('piped', `${index}`, RATE)),
      );
      expect(permits.map(({ remaining }) => remaining)).toEqual(Array(30).fill(4));
    });
  });
}

describeWith('redis', 'a call that ioredis sends again after a lost reply', () => {
  const redis = useRedis('single');

  async function setUp() {
    const proxy = await startFaultProxy({ target: redis.servers[0]!.url });
    const client = new Redis(proxy.url).on('error', () => {});
    onTestFinished(() => {
      client.disconnect();
      return proxy.stop();
    });
    const loseReply = (): void => proxy.loseReply({ to: /evalsha/ });
    return { store: redisStore(client, { prefix: randomUUID() }), loseReply, proxy };
  }

  it('may cost a second permit, but never gives one too many', async () => {
    const { store, loseReply } = await setUp();
    await store.takePermit('api', '', RATE);
    loseReply();
    expect(await store.takePermit('api', '', RATE)).toMatchObject({ allowed: true, remaining: 2 });
  });

  it('leaves a cache entry written, and then invalidated', async () => {
    const { store, loseReply, proxy } = await setUp();
    const { version } = await store.readEntry('users', 'a');
    loseReply();
    await store.writeEntry('users', 'a', '1', 60_000, version);
    expect((await store.readEntry('users', 'a')).found?.json).toBe('1');
    loseReply();
    await store.invalidateEntry('users', 'a', 60_000);
    expect((await store.readEntry('users', 'a')).found).toBeUndefined();
    expect(proxy.stats().repliesLost).toBe(2);
  });
});
