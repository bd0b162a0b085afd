import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest';
import { startRedis } from '../../support/redis.js';
import { freePort, HOST, type TestServer } from '../../support/server.js';

export interface Deployment {
  /** One server, or the three masters of a cluster. */
  readonly servers: TestServer[];
  /** A new client, closed after the test. */
  connect(
    options?: Pick<RedisOptions, 'keyPrefix' | 'stringNumbers' | 'enableAutoPipelining'>,
  ): Redis | Cluster;
  /** Sends a command to every server. */
  onEach(command: string, ...args: string[]): Promise<unknown[]>;
}

/** Sends one command to one server. */
export async function tell(
  server: TestServer,
  command: string,
  ...args: (string | number)[]
): Promise<unknown> {
  const client = new Redis(server.url);
  return client.call(command, args).finally(() => client.disconnect());
}

const SLOTS = [
  [0, 5460],
  [5461, 10922],
  [10923, 16383],
] as const;

async function formCluster(servers: TestServer[]): Promise<void> {
  for (const [first, last] of SLOTS) {
    const bus = await freePort();
    const server = await startRedis({
      args: ['--cluster-enabled', 'yes', '--cluster-port', `${bus}`],
    });
    await tell(server, 'cluster', 'addslotsrange', first, last);
    // Nodes that meet with equal epochs raise them later, which can undo the move of a slot.
    await tell(server, 'cluster', 'set-config-epoch', servers.length + 1);
    for (const other of servers) await tell(other, 'cluster', 'meet', HOST, server.port, bus);
    servers.push(server);
  }
}

/** Starts a Redis, or a cluster of three, for the enclosing suite. */
export function useRedis(kind: 'single' | 'cluster'): Deployment {
  const servers: TestServer[] = [];
  const onEach: Deployment['onEach'] = (...command) =>
    Promise.all(servers.map((server) => tell(server, ...command)));
  beforeAll(async () => {
    if (kind === 'single') return void servers.push(await startRedis());
    await formCluster(servers);
    const formed = async () =>
      (await onEach('cluster', 'info')).every((info) => String(info).includes('cluster_state:ok'));
    await vi.waitUntil(formed, { timeout: 60_000, interval: 100 });
  });
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  return {
    servers,
    onEach,
    connect(options = {}) {
      const nodes = servers.map(({ port }) => ({ host: HOST, port }));
      const client =
        kind === 'single'
          ? new Redis({ ...nodes[0], ...options })
          : new Cluster(nodes, {
              redisOptions: options,
              enableAutoPipelining: options.enableAutoPipelining ?? false,
            });
      onTestFinished(() => client.disconnect());
      return client.on('error', () => {});
    },
  };
}
