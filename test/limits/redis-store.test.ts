import { randomUUID } from 'node:crypto';
import { cache, rateLimit } from 'trysail';
import { redisStore } from 'trysail/redis';
import { manualClock } from 'trysail/testing';
import { describe, expect, it } from 'vitest';
import { scriptRunner } from '../../src/redis/script.js';
import { gate } from '../server/support/requests.js';
import { describeWith } from '../support/describe-with.js';
import type { TestServer } from '../support/server.js';
import { tell, useRedis } from './support/redis.js';

const HOUR = 3_600_000;
const times = <Value>(count: number, make: (index: number) => Value): Value[] =>
  Array.from({ length: count }, (_, index) => make(index));

for (const kind of ['single', 'cluster'] as const) {
  describeWith('redis', `redisStore on a ${kind} Redis`, () => {
    const redis = useRedis(kind);
    /** Two instances' stores, apart from every other test's. */
    function twoStores() {
      const prefix = `${randomUUID()}:`;
      return [
        redisStore(redis.connect(), { prefix }),
        redisStore(redis.connect(), { prefix }),
      ] as const;
    }

    describe('rate limits', () => {
      it.each([3, 500])(
        'share exactly %i permits for each partition between instances',
        async (limit) => {
          const stores = twoStores();
          const rate = { limit, per: HOUR };
          const permits = await Promise.all(
            times(10 * limit, (index) =>
              stores[index % 2]!.takePermit('api', `caller ${index % 5}`, rate),
            ),
          );
          const allowed = permits.filter((permit) => permit.allowed);
          expect(allowed.map(({ remaining }) => remaining).sort((a, b) => a - b)).toEqual(
            times(5 * limit, (index) => Math.floor(index / 5)),
          );
          expect(
            permits.filter(({ resetAfter }) => resetAfter > HOUR || resetAfter < HOUR - 60_000),
          ).toEqual([]);
        },
      );

      it("go by the server's time, not by the instance's", async () => {
        const clock = manualClock();
        const policy = rateLimit({ limit: 1, per: '1h', clock, store: twoStores()[0] });
        await policy.run(() => {});
        await clock.advance('2h');
        await expect(policy.run(() => {})).rejects.toMatchObject({ code: 'RATE_LIMITED' });
      });

      it('follow a changed limit, up to the largest', async () => {
        const [store] = twoStores();
        const take = (limit: number) => store.takePermit('api', '', { limit, per: HOUR });
        await Promise.all(times(3, () => take(3)));
        expect([(await take(2)).allowed, (await take(4)).allowed, (await take(4)).allowed]).toEqual(
          [false, true, false],
        );
        const largest = { limit: Number.MAX_SAFE_INTEGER, per: 4e15 };
        expect(await store.takePermit('huge', '', largest)).toMatchObject({
          allowed: true,
          remaining: largest.limit - 1,
        });
      });

      it('keep a busy key small, and leave nothing behind', async () => {
        const client = redis.connect();
        const store = redisStore(client, { prefix: 'small:' });
        await Promise.all(
          times(5000, () => store.takePermit('busy', 'a', { limit: 1e6, per: HOUR })),
        );
        expect(await client.strlen('small:rate:busy:a')).toBeLessThan(100);
        await store.takePermit('brief', 'a', { limit: 1, per: 0.5 });
        await expect.poll(() => client.exists('small:rate:brief:a')).toBe(0);
      });
    });

    it("keeps users' keys apart, whatever they hold", async () => {
      const [store] = twoStores();
      const long = 'k'.repeat(100_000);
      const texts = [
        '',
        'a',
        'a:',
        ':a',
        '%3aa',
        '{a}',
        '{}',
        '*',
        '\0',
        '\r\nFLUSHALL',
        "']] --",
        '\ud800',
        '\ud801',
        '\ufffd',
        '😀',
        `${long}a`,
        `${long}b`,
      ];
      const pairs = texts.flatMap((name) => texts.map((key) => [name, key] as const));
      const take = async () => {
        const permits = await Promise.all(
          pairs.map((pair) => store.takePermit(...pair, { limit: 1, per: HOUR })),
        );
        return new Set(permits.map(({ allowed }) => allowed));
      };
      expect([await take(), await take()]).toEqual([new Set([true]), new Set([false])]);
    });

    describe('caches', () => {
      const twoCaches = () =>
        twoStores().map((store) => cache({ name: 'users', ttl: '1h', store }));

      it.each([[{ name: 'Zoë \ud800 😀\0' }], [null], [undefined], ['x'.repeat(2_000_000)]])(
        'serve one instance what another loaded (%#)',
        async (value) => {
          const [here, there] = twoCaches();
          await here!.run(() => value, { cacheKey: 'a' });
          expect(await there!.run(() => 'loaded again', { cacheKey: 'a' })).toEqual(value);
        },
      );

      it.each([false, true])(
        "let an invalidation beat another instance's load (data then lost: %s)",
        async (lost) => {
          const [here, there] = twoCaches();
          const held = gate();
          const slow = here!.run(() => held.opened.then(() => 'old'), { cacheKey: 'a' });
          await expect.poll(() => here!.stats().loading).toBe(1);
          await there!.invalidate('a');
          if (lost) await redis.onEach('flushall');
          held.open();
          await slow;
          expect(await there!.run(() => 'new', { cacheKey: 'a' })).toBe('new');
        },
      );

      it('write through to other instances', async () => {
        const [here, there] = twoCaches();
        await there!.run(() => 'old', { cacheKey: 'a' });
        await here!.write('a', () => 'new');
        expect(await there!.run(() => 'loaded', { cacheKey: 'a' })).toBe('new');
      });

      it("age and drop entries by the server's time", async () => {
        const [store] = twoStores();
        const write = async (key: string, keepFor: number) =>
          store.writeEntry('c', key, '1', keepFor, (await store.readEntry('c', key)).version);
        expect([await write('kept', HOUR), await write('brief', 20)]).toEqual([true, true]);
        await expect.poll(async () => (await store.readEntry('c', 'brief')).found).toBeUndefined();
        expect((await store.readEntry('c', 'kept')).found?.age).toBeGreaterThanOrEqual(19);
      });
    });

    it('lets one of many instances claim each idempotency key', async () => {
      const stores = twoStores();
      const claim = (index: number) => ({
        id: `{order}${index % 5}`,
        fingerprint: 'f',
        token: `t${index}`,
        lease: HOUR,
        retention: HOUR,
      });
      const answers = await Promise.all(
        times(100, async (index) => stores[index % 2]!.idempotency.claim(claim(index))),
      );
      expect(answers.filter((answer) => answer === 'claimed')).toHaveLength(5);
    });

    describe('scripts', () => {
      it('run in order, fail alone, and survive SCRIPT FLUSH', async () => {
        const client = redis.connect();
        const run = scriptRunner(client, "return redis.call('INCRBY', key, args[1])");
        const key = randomUUID();
        await run(key, ['1']);
        await redis.onEach('script', 'flush');
        const results = await Promise.allSettled(
          ['1', 'a secret', '10'].map((amount) => run(key, [amount])),
        );
        expect(results).toMatchObject([
          { value: 2 },
          { reason: { code: 'REDIS_FAILED' } },
          { value: 12 },
        ]);
      });

      it("respect the client's keyPrefix and stringNumbers", async () => {
        const store = redisStore(redis.connect({ keyPrefix: 'app:', stringNumbers: true }));
        expect(await store.takePermit('n', 'k', { limit: 5, per: HOUR })).toEqual({
          allowed: true,
          remaining: 4,
          resetAfter: HOUR,
        });
        expect(await redis.connect().exists('app:trysail:rate:n:k')).toBe(1);
      });

      if (kind === 'single')
        it('share round trips', async () => {
          const [store] = twoStores();
          const take = (index: number) =>
            store.takePermit('api', `${index}`, { limit: 1, per: HOUR });
          await take(-1);
          await redis.onEach('config', 'resetstat');
          await Promise.all(times(256, take));
          expect(String(await redis.onEach('info', 'commandstats'))).toContain(
            'cmdstat_evalsha:calls=4,',
          );
        });

      if (kind === 'cluster')
        it('spread over the nodes, and keep count while a slot moves', async () => {
          await redis.onEach('flushall');
          const store = redisStore(redis.connect());
          const take = (key: string) => store.takePermit('api', key, { limit: 10, per: HOUR });
          await Promise.all(times(60, (index) => take(`{same tag}${index}`)));
          expect(await redis.onEach('dbsize')).not.toContain(0);

          const key = (await tell(redis.servers[0]!, 'randomkey')) as string;
          const remaining = async () =>
            (await take(`{same tag}${/%7d(\d+)$/.exec(key)?.[1]}`)).remaining;
          const [from, to] = redis.servers as [TestServer, TestServer];
          const [fromId, toId] = (await redis.onEach('cluster', 'myid')) as [string, string];
          const slot = `${(await tell(from, 'cluster', 'keyslot', key)) as number}`;
          await tell(to, 'cluster', 'setslot', slot, 'importing', fromId);
          await tell(from, 'cluster', 'setslot', slot, 'migrating', toId);
          const before = await remaining();
          await tell(from, 'migrate', '127.0.0.1', to.port, key, 0, 30_000);
          const during = await remaining();
          // The new owner first, as Redis asks, or the two can redirect a call to each other.
          await tell(to, 'cluster', 'setslot', slot, 'node', toId);
          await redis.onEach('cluster', 'setslot', slot, 'node', toId);
          expect([before, during, await remaining()]).toEqual([8, 7, 6]);
        });
    });
  });
}

it('says what it needs in place of a URL or another client', () => {
  expect(() => redisStore({ get() {} } as never)).toThrow(/must be an ioredis client/);
  expect(() => redisStore('redis://:hunter2@localhost' as never)).toThrow(
    /^(?!.*hunter2).*ioredis client/,
  );
});
