import { execFile } from 'node:child_process';
import { readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { programPath } from './programs.js';
import { freePort, HOST, type Home, launch, makeHome, type TestServer } from './server.js';

export interface PostgresOptions {
  /** Server settings, over the defaults here. */
  settings?: Record<string, string | number>;
  /** Files to write first, such as a certificate. A setting names one as `../NAME`. */
  files?: Record<string, string>;
  /** Makes logins need this password, which the URLs then carry. */
  password?: string;
  /** Offers TLS, with a certificate of its own for 127.0.0.1: `server.crt` in its directory. */
  tls?: boolean;
  /** Makes it a streaming standby of the server at this URL. */
  standbyOf?: string;
}

export interface TestPostgres extends TestServer {
  /** Makes an empty database, and returns its URL. `options` follows its name in `create database`. */
  createDatabase(options?: string): Promise<string>;
}

const SETTINGS = {
  listen_addresses: HOST,
  unix_socket_directories: '',
  fsync: 'on',
  max_connections: 300,
  max_prepared_transactions: 100,
  // After SIGKILL, these leave nothing behind outside the directory.
  dynamic_shared_memory_type: 'mmap',
};

/** Runs SQL on a connection of its own, and returns the rows. */
export async function queryOnce<Row extends object = Record<string, unknown>>(
  url: string,
  sql: string,
  values?: unknown[],
): Promise<Row[]> {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query<Row>(sql, values)).rows;
  } finally {
    await client.end();
  }
}

async function certify(home: Home): Promise<Record<string, string>> {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${HOST} -addext subjectAltName=IP:${HOST} -keyout server.key -out server.crt`;
  await promisify(execFile)('openssl', request.split(' '), { cwd: home.directory });
  const handOver = (name: string) =>
    home.write(name, readFileSync(join(home.directory, name), 'utf8'));
  return { ssl: 'on', ssl_cert_file: handOver('server.crt'), ssl_key_file: handOver('server.key') };
}

/** Starts a PostgreSQL of its own, with real syncs and prepared transactions. */
export async function startPostgres(options: PostgresOptions = {}): Promise<TestPostgres> {
  const { password } = options;
  const initdb = realpathSync(programPath('postgres'));
  const home = makeHome('postgres', true);
  const data = join(home.directory, 'data');
  for (const [name, content] of Object.entries(options.files ?? {})) home.write(name, content);
  const login = password
    ? ['--auth=scram-sha-256', `--pwfile=${home.write('password', password)}`]
    : ['--auth=trust'];
  const [maker, ...args] = options.standbyOf
    ? [join(dirname(initdb), 'pg_basebackup'), '-R', '--checkpoint=fast', '-d', options.standbyOf]
    : [initdb, '-U', 'postgres', '--encoding=UTF8', '--locale=C', ...login];
  await promisify(execFile)(maker as string, ['-D', data, '--no-sync', ...args], {
    cwd: home.directory,
    ...home.user,
  });
  const tls = options.tls ? await certify(home) : {};
  const port = await freePort();
  const settings = Object.entries({ ...SETTINGS, port, ...tls, ...options.settings });
  const origin = `postgres://postgres${password ? `:${encodeURIComponent(password)}` : ''}@${HOST}:${port}`;
  const server = await launch({
    home,
    port,
    url: `${origin}/postgres`,
    command: join(dirname(initdb), 'postgres'),
    args: ['-D', data, ...settings.flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    ready: /ready to accept (read-only )?connections/,
    // SIGTERM would wait for every client to leave.
    shutDownSignal: 'SIGINT',
  });
  const start = server.start.bind(server);
  let databases = 0;
  return Object.assign(server, {
    async start() {
      // It refuses to start until the last of its killed processes has let go of shared memory.
      for (let attempt = 1; ; attempt++) {
        try {
          return await start();
        } catch (error) {
          if (attempt === 50 || !/still in use/.test(String(error))) throw error;
          await pause(100);
        }
      }
    },
    async createDatabase(options = '') {
      const name = `test_${++databases}`;
      await queryOnce(server.url, `create database ${name} ${options}`);
      return `${origin}/${name}`;
    },
  });
}
