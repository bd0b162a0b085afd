import { programPath } from './programs.js';
import { freePort, HOST, launch, makeHome, type TestServer } from './server.js';

export interface RedisOptions {
  /** More arguments, such as `['--requirepass', 'secret']` or `['--cluster-enabled', 'yes']`. */
  args?: string[];
  /** Default: a free one. */
  port?: number;
}

/** Starts a Redis that keeps nothing on disk, unless `args` say so. */
export async function startRedis(options: RedisOptions = {}): Promise<TestServer> {
  const command = programPath('redis');
  const port = options.port ?? (await freePort());
  return launch({
    home: makeHome('redis'),
    port,
    url: `redis://${HOST}:${port}`,
    command,
    args: ['--bind', HOST, '--port', String(port), '--save', '', ...(options.args ?? [])],
    ready: /Ready to accept connections/,
  });
}
