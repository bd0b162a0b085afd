import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FaultProxy, startFaultProxy } from 'trysail/testing';
import { startNats } from '../../test/support/nats.js';
import { startPostgres } from '../../test/support/postgres.js';
import { startRedis } from '../../test/support/redis.js';
import { freePort, HOST, type TestServer } from '../../test/support/server.js';
import { bundleServices } from './bundle.js';
import { createDatabases, type Databases } from './databases.js';
import { CALLED_BY_LOAD, PROCESSES, type ServerName } from './layout.js';
import { Service } from './service.js';

/** Three servers, seven services and the proxies between them, all on loopback. */
export interface Cluster {
  servers: Record<ServerName, TestServer>;
  services: Map<string, Service>;
  links: Map<string, FaultProxy>;
  databases: Databases;
  stop(): Promise<void>;
}

const VARIABLES = {
  postgres: 'DATABASE_URL',
  nats: 'NATS_URL',
  redis: 'REDIS_URL',
  'shop-1': 'SHOP_URL',
};

/** `directory` gets the compiled services and every log. `retention` is in milliseconds. */
export async function startCluster(directory: string, retention: number): Promise<Cluster> {
  const [postgres, nats, redis, scriptOf] = await Promise.all([
    // A killed process loses nothing that it has written, synced or not, and no fault cuts the power.
    startPostgres({ settings: { fsync: 'off', autovacuum_naptime: '10s' } }),
    startNats(),
    startRedis({ args: ['--appendonly', 'yes', '--appendfsync', 'no'] }),
    bundleServices(directory),
  ]);
  const servers = { postgres, nats, redis };
  const databases = await createDatabases(postgres);
  const services = new Map<string, Service>();
  const links = new Map<string, FaultProxy>();
  const addresses: Record<string, string> = { nats: nats.url, redis: redis.url };

  async function link(from: string, to: string, target = addresses[to] ?? ''): Promise<string> {
    const proxy = await startFaultProxy({ target });
    links.set(`${from}>${to}`, proxy);
    return proxy.url;
  }

  for (const { name, role, uses } of PROCESSES) {
    const port = await freePort();
    addresses[name] = `http://${HOST}:${port}`;
    const env: NodeJS.ProcessEnv = {
      PORT: String(port),
      INSTANCE: name.slice(-1),
      RETENTION: String(retention),
    };
    for (const used of uses) {
      env[VARIABLES[used]] = await link(
        name,
        used,
        used === 'postgres' ? databases[role] : undefined,
      );
    }
    services.set(name, new Service(name, scriptOf(role), env, join(directory, `${name}.log`)));
  }
  for (const name of CALLED_BY_LOAD) await link('load', name);
  await Promise.all([...services.values()].map((service) => service.start()));

  async function stop(): Promise<void> {
    await Promise.all([...services.values()].map((service) => service.kill()));
    await Promise.all([...links.values()].map((proxy) => proxy.stop()));
    for (const [name, server] of Object.entries(servers)) {
      writeFileSync(join(directory, `${name}.log`), server.log());
      await server.stop();
    }
  }
  return { servers, services, links, databases, stop };
}
