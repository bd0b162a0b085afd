import { programPath } from './programs.js';
import { freePort, HOST, launch, makeHome, type TestServer } from './server.js';

export interface NatsOptions {
  /** More of its configuration file, such as `authorization`, `tls` or `cluster` blocks. */
  config?: string;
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
    options.jetstream === false ? '' : `jetstream { store_dir: "${home.directory}" }`,
    options.config ?? '',
  ];
  const args = ['-c', home.write('nats.conf', `${config.join('\n')}\n`)];
  const url = `nats://${HOST}:${port}`;
  return launch({ home, port, url, command, args, ready: /Server is ready/ });
}
