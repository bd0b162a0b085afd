import { setTimeout as pause } from 'node:timers/promises';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { programPath } from './programs.js';
import { freePort, HOST, launch, makeHome, type TestServer } from './server.js';

export interface NatsOptions {
  /** More of its configuration file, such as `authorization`, `tls` or `cluster` blocks. */
  config?: string;
  /** More of its `jetstream` block, such as `limits`. */
  jetstreamConfig?: string;
  /** Default: true. */
  jetstream?: boolean;
  /** Default: a free one. */
  port?: number;
}

/** Starts a nats-server, whose streams outlast a restart. */
export async function startNats(options: NatsOptions = {}): Promise<TestServer> {
  const command = programPath('nats');
  const home = makeHome('nats');
  const port = options.port ?? (await freePort());
  const config = [
    `listen: "${HOST}:${port}"`,
    `server_name: "nats-${port}"`,
    options.jetstream === false
      ? ''
      : `jetstream { store_dir: "${home.directory}"\n${options.jetstreamConfig ?? ''} }`,
    options.config ?? '',
  ];
  const args = ['-c', home.write('nats.conf', `${config.join('\n')}\n`)];
  const url = `nats://${HOST}:${port}`;
  return launch({ home, port, url, command, args, ready: /Server is ready/ });
}

/** Starts a cluster, and waits until it can place a stream on all of its servers. */
export async function startNatsCluster(size: number): Promise<TestServer[]> {
  const addresses = await Promise.all(
    Array.from({ length: size }, async () => `${HOST}:${await freePort()}`),
  );
  const routes = addresses.map((address) => `"nats://${address}"`).join();
  const servers = await Promise.all(
    addresses.map((address) =>
      startNats({ config: `cluster { name: test, listen: "${address}", routes: [${routes}] }` }),
    ),
  );
  const connection = await connect({ servers: servers[0]?.url });
  const { streams } = await jetstreamManager(connection, { checkAPI: false, timeout: 1000 });
  for (let attempt = 1; ; attempt++) {
    try {
      await streams.add({ name: 'ready', num_replicas: size });
      break;
    } catch (error) {
      if (attempt === 100) throw error;
      await pause(100);
    }
  }
  await connection.close();
  return servers;
}
