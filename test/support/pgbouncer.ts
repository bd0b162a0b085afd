import { programPath } from './programs.js';
import { freePort, HOST, launch, makeHome, type TestServer } from './server.js';

/** Puts PgBouncer, in transaction mode, in front of a database. Its `url` reaches that database. */
export async function startPgbouncer(databaseUrl: string, poolSize = 3): Promise<TestServer> {
  const command = programPath('pgbouncer');
  const home = makeHome('pgbouncer', true);
  const url = new URL(databaseUrl);
  const port = await freePort();
  const config = `
[databases]
* = host=${url.hostname} port=${url.port} user=${url.username}

[pgbouncer]
listen_addr = ${HOST}
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = ${poolSize}
server_round_robin = 1
`;
  url.port = String(port);
  const args = [home.write('pgbouncer.ini', config)];
  return launch({ home, port, url: url.href, command, args, ready: /process up/ });
}
