import { once } from 'node:events';
import { Redis, type RedisOptions } from 'ioredis';
import { cache } from 'trysail';
import { idempotency, rateLimit } from 'trysail/express';
import { type RedisStoreOptions, redisStore } from 'trysail/redis';
import { startFaultProxy } from 'trysail/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { messageOf } from '../../../src/core/thrown.js';
import { tell } from '../../limits/support/redis.js';
import { onExpress } from '../../server/support/express.js';
import { quietLogger, serve } from '../../server/support/requests.js';
import { describeWith } from '../../support/describe-with.js';
import { startRedis } from '../../support/redis.js';
import { freePort, HOST, type TestServer } from '../../support/server.js';

type Part = 'keys' | 'limit' | 'cache';

interface Setting {
  /** Arguments of `redis-server`. */
  server?: string[];
  client?: RedisOptions;
  store?: RedisStoreOptions;
  /** Done to the server before each request or call. */
  meanwhile?: (server: TestServer) => Promise<unknown>;
  /** The reason that each of these parts gives for not working. The others must work. */
  refused?: Partial<Record<Part, RegExp>>;
}

const all = (reason: RegExp) => ({ keys: reason, limit: reason, cache: reason });
const user = (...rules: string[]): Setting => ({
  server: ['--user', 'shop', 'on', '>hunter2', ...rules],
  client: { username: 'shop', password: 'hunter2', enableReadyCheck: false },
});
const evicting = (policy: string) => ['--maxmemory', '64mb', '--maxmemory-policy', policy];
const without = (...commands: string[]) =>
  commands.flatMap((name) => ['--rename-command', name, '']);
const EVICTING = ['lru', 'lfu', 'random'].flatMap((way) => [`allkeys-${way}`, `volatile-${way}`]);
const COMMANDS = 'eval evalsha time get set psetex del hget hmget hset pttl pexpire'.split(' ');

const SETTINGS: Record<string, Setting> = {
  'the defaults': {},
  keyPrefix: { client: { keyPrefix: 'app:' } },
  'another database': { client: { db: 3 } },
  stringNumbers: { client: { stringNumbers: true } },
  enableAutoPipelining: { client: { enableAutoPipelining: true } },
  'enableAutoPipelining and keyPrefix': {
    ...user('~app:trysail:*', '+@all'),
    client: { ...user().client, enableAutoPipelining: true, keyPrefix: 'app:' },
  },
  lazyConnect: { client: { lazyConnect: true } },
  'enableOfflineQueue off': { client: { enableOfflineQueue: false } },
  'lazyConnect, and enableOfflineQueue off': {
    client: { lazyConnect: true, enableOfflineQueue: false },
  },
  'calls that fail with their connection': { client: { maxRetriesPerRequest: 0 } },
  'calls that fail with their connection, and no queue': {
    client: { maxRetriesPerRequest: 0, enableOfflineQueue: false },
  },
  'calls that are not sent again': { client: { autoResendUnfulfilledCommands: false } },
  'commandTimeout and friendly stacks': {
    client: { commandTimeout: 20_000, showFriendlyErrorStack: true },
  },
  RESP2: { client: { protocol: 2 } },
  RESP3: { client: { protocol: 3 } },
  'RESP3 with its own reply types': { client: { protocol: 3, replyMapping: 'resp3' } },
  'RESP3 and stringNumbers': { client: { protocol: 3, stringNumbers: true } },
  'a password': { server: ['--requirepass', 'hunter2'], client: { password: 'hunter2' } },
  'a user kept from dangerous commands': user('~*', '+@all', '-@dangerous'),
  'a user with only the commands and keys in the manual': user(
    '~trysail:*',
    ...COMMANDS.map((name) => `+${name}`),
  ),
  'a user who may not run scripts': {
    ...user('~*', '+@all', '-@scripting'),
    refused: all(/NOPERM.*evalsha/),
  },
  'a user who may not write': {
    ...user('~*', '+@all', '-@write'),
    refused: all(/can't run this command|no permissions/),
  },
  'a user with other keys': { ...user('~other:*', '+@all'), refused: all(/NOPERM.*key/) },
  'scripts flushed all the time': { meanwhile: (server) => tell(server, 'script', 'flush') },
  'scripts disabled': {
    server: without('EVAL', 'EVALSHA'),
    refused: all(/unknown command 'evalsha'/),
  },
  'CONFIG, SCRIPT and INFO disabled': {
    server: without('CONFIG', 'SCRIPT', 'INFO'),
    client: { enableReadyCheck: false },
  },
  'an append-only file': { server: ['--appendonly', 'yes'] },
  'maxmemory with noeviction': { server: evicting('noeviction') },
  'an eviction policy with no maxmemory': { server: ['--maxmemory-policy', 'allkeys-lru'] },
  ...Object.fromEntries(
    [...EVICTING, 'volatile-ttl'].map((policy): [string, Setting] => [
      `maxmemory with ${policy}`,
      { server: evicting(policy), refused: { keys: new RegExp(`${policy}.*noeviction`) } },
    ]),
  ),
  'eviction that is allowed': { server: evicting('allkeys-lru'), store: { allowEviction: true } },
  'no memory left': { server: ['--maxmemory', '1'], refused: all(/OOM/) },
  'too few replicas': { server: ['--min-replicas-to-write', '1'], refused: all(/NOREPLICAS/) },
  'a replica': { meanwhile: demote, refused: all(/READONLY.*primary/) },
};

/** Makes a server a replica of a primary that is not there. */
async function demote(server: TestServer): Promise<void> {
  await tell(server, 'replicaof', HOST, await freePort());
}

async function started(args?: string[]): Promise<TestServer> {
  const server = await startRedis({ args });
  onTestFinished(() => server.stop());
  return server;
}

/** A service that keeps keys, a rate limit and a cache in one Redis, and falls back on nothing. */
async function service(client: Redis, options?: RedisStoreOptions) {
  onTestFinished(() => client.disconnect());
  const store = redisStore(
    client.on('error', () => {}),
    options,
  );
  const logs = { keys: quietLogger(), limit: quietLogger(), cache: quietLogger() };
  const strict = { store, onStoreFailure: 'reject', storeTimeout: '30s' } as const;
  let runs = 0;
  const app = await serve(onExpress, {
    use: [idempotency({ scope: () => 'alice', store, storeTimeout: '30s', logger: logs.keys })],
    guard: rateLimit({
      ...strict,
      limit: 2,
      per: '1h',
      key: () => 'hunter2',
      logger: logs.limit,
    }),
    handle: ({ request }) => ({ json: { run: request.path === '/work' && ++runs } }),
  });
  return {
    runs: () => runs,
    post: (key: string) => app.send({ key }),
    limited: async () => (await app.send({ path: '/guarded' })).status,
    /** Each has nothing in memory, so what it finds came from Redis. */
    newCache: () => cache({ ...strict, name: 'places', ttl: '1h', logger: logs.cache }),
    reasons: (part: Part) => logs[part].lines.map(({ err }) => messageOf(err)).join('\n'),
  };
}

describeWith('redis', 'a keyed request, a rate limit and a cache', () => {
  it.for(Object.entries(SETTINGS))('with %s', async ([, setting]) => {
    const { refused = {}, meanwhile = async () => {} } = setting;
    const server = await started(setting.server);
    const proxy = await startFaultProxy({ target: server.url });
    onTestFinished(() => proxy.stop());
    const client = new Redis(proxy.url, setting.client ?? {});
    const app = await service(client, setting.store);
    const next = <Result>(act: () => Promise<Result>) => meanwhile(server).then(act);

    // A client that does not queue, or does not resend, fails a request now and then. Its caller retries.
    const retried = (key: string) =>
      expect.poll(async () => (await next(() => app.post(key))).json);
    if (refused.keys) {
      expect(await next(() => app.post('first'))).toMatchObject({
        status: 503,
        headers: { 'x-request-outcome': 'not-run' },
      });
      expect(app.runs()).toBe(0);
    } else {
      await retried('first').toEqual({ run: 1 });
      // Redis's reply is lost with the connection: to a claim, and then to the write of a response.
      for (const [run, action] of [
        [2, 'claim'],
        [3, 'complete'],
      ] as const) {
        proxy.loseReply({ to: new RegExp(`${action} \\S+ \\d+ \\d+ `) });
        await retried(action).toEqual({ run });
        await retried(action).toEqual({ run });
      }
      await retried('first').toEqual({ run: 1 });
      expect([app.runs(), proxy.stats().repliesLost]).toEqual([3, 2]);
    }

    for (const status of refused.limit ? [503] : [200, 200, 429])
      expect(await next(app.limited)).toBe(status);

    const load = (value: string) =>
      next(() => app.newCache().run(() => value, { cacheKey: 'Łódź' }));
    if (refused.cache) await expect(load('a')).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    else {
      expect(await load('€')).toBe('€');
      await expect.poll(() => load('other')).toBe('€');
    }

    for (const [part, reason] of Object.entries(refused)) {
      expect(app.reasons(part as Part)).toMatch(reason);
      expect(app.reasons(part as Part)).not.toMatch(/hunter2|trysail:/);
    }
  });

  describe('when their Redis is demoted', () => {
    it.for([
      ['reconnects', (error: Error) => error.message.includes('READONLY')],
      ['reconnects and resends', (error: Error) => error.message.startsWith('READONLY') && 2],
    ] as const)('recover, if the client %s on READONLY', async ([, reconnectOnError]) => {
      const [old, promoted] = await Promise.all([started(), started()]);
      const client = new Redis(old.url, { reconnectOnError });
      const app = await service(client);
      expect((await app.post('before')).json).toEqual({ run: 1 });

      // As when a name is pointed at the new primary: only a new connection gets there.
      client.options.port = promoted.port;
      await demote(old);
      const reconnected = once(client, 'ready', { signal: AbortSignal.timeout(20_000) });
      await app.post('after');
      await reconnected;
      expect([(await app.post('after')).json, await app.limited()]).toEqual([{ run: 2 }, 200]);
    });

    it('recover once it is promoted again', async () => {
      const server = await started();
      const app = await service(new Redis(server.url));
      await app.post('before');
      await demote(server);
      expect([(await app.post('after')).status, (await app.post('before')).status]).toEqual([
        503, 200,
      ]);
      await tell(server, 'replicaof', 'no', 'one');
      expect((await app.post('after')).json).toEqual({ run: 2 });
    });
  });

  it("share one count among instances when limit(request) gives each request's limit", async () => {
    const client = new Redis((await started()).url);
    onTestFinished(() => client.disconnect());
    const limit = (request: any) => Number(request.get('x-caller'));
    const instance = () => {
      const options = { limit, per: '1h', store: redisStore(client), storeTimeout: '30s' } as const;
      return serve(onExpress, { use: [rateLimit(options)], handle: () => ({}) });
    };
    const instances = [await instance(), await instance()];
    const statuses: unknown[] = [];
    for (const [index, caller] of ['1', '1', '3', '3', '3', '100'].entries())
      statuses.push((await instances[index % 2]?.send({ caller }))?.status);
    expect(statuses).toEqual([200, 429, 200, 200, 429, 200]);
  });

  it('take new keys once eviction is turned off, with no restart', async () => {
    const server = await started(evicting('volatile-lru'));
    const app = await service(new Redis(server.url));
    expect([(await app.post('k')).status, (await app.post('k')).status]).toEqual([503, 503]);
    await tell(server, 'config', 'set', 'maxmemory-policy', 'noeviction');
    expect((await app.post('k')).json).toEqual({ run: 1 });
  });
});
