import { delimiter, join } from 'node:path';
import { prefixOf, programPath } from './programs.js';
import { freePort, HOST, launch, makeHome, type TestServer } from './server.js';

export interface RabbitmqOptions {
  /** More lines of rabbitmq.conf, such as `default_pass` or `listeners.ssl.default`. */
  config?: string;
  /** `'rabbitmq4'` is version 4. Default: `'rabbitmq'`, which is Debian's. */
  program?: 'rabbitmq' | 'rabbitmq4';
  /** Policies for queues, each by the pattern of names that it applies to. */
  policies?: Record<string, object>;
}

/** Starts a RabbitMQ, whose queues outlast a restart. It takes some seconds, so share it between tests. */
export async function startRabbitmq(options: RabbitmqOptions = {}): Promise<TestServer> {
  const { program = 'rabbitmq', policies } = options;
  const command = programPath(program);
  // Version 4 needs the Erlang that came with it.
  const ownErlang = program === 'rabbitmq4' ? [join(prefixOf(program), 'bin')] : [];
  const PATH = [...ownErlang, process.env.PATH].join(delimiter);
  const mapper = await startPortMapper(PATH);
  const home = makeHome('rabbitmq');
  const port = await freePort();
  const nodePort = String(await freePort());
  const config = [
    `listeners.tcp.default = ${HOST}:${port}`,
    'log.console = true',
    'log.file = false',
    policies ? `load_definitions = ${home.write('definitions.json', definitionsOf(policies))}` : '',
    options.config ?? '',
  ];
  const erlang = [
    '-kernel inet_dist_use_interface {127,0,0,1}',
    // Consumer timeouts are otherwise looked for once a minute.
    '-rabbit channel_tick_interval 500',
    '+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none',
  ];
  const env = {
    PATH,
    HOME: home.directory,
    RABBITMQ_NODENAME: `trysail${port}@localhost`,
    RABBITMQ_DIST_PORT: nodePort,
    RABBITMQ_CONF_ENV_FILE: home.write('rabbitmq-env.conf', ''),
    RABBITMQ_CONFIG_FILE: home.write('rabbitmq.conf', `${config.join('\n')}\n`),
    RABBITMQ_ADVANCED_CONFIG_FILE: home.write('advanced.config', '[].'),
    RABBITMQ_ENABLED_PLUGINS_FILE: home.write('enabled_plugins', '[].'),
    RABBITMQ_MNESIA_BASE: join(home.directory, 'data'),
    RABBITMQ_LOG_BASE: join(home.directory, 'log'),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: erlang.join(' '),
    ERL_EPMD_ADDRESS: HOST,
    ERL_EPMD_PORT: String(mapper.port),
    ERL_CRASH_DUMP_SECONDS: '0',
  };
  const url = `amqp://guest:guest@${HOST}:${port}`;
  const ready = /Server startup complete/;
  const server = await launch({ home, port, url, command, args: [], env, ready });
  return { ...server, stop: () => server.stop().finally(() => mapper.stop()) };
}

/** A server that is given definitions does not make its usual user. */
function definitionsOf(policies: Record<string, object>): string {
  const vhost = '/';
  return JSON.stringify({
    vhosts: [{ name: vhost }],
    users: [{ name: 'guest', password: 'guest', tags: '' }],
    permissions: [{ user: 'guest', vhost, configure: '.*', write: '.*', read: '.*' }],
    policies: Object.entries(policies).map(([pattern, definition]) => ({
      vhost,
      name: pattern,
      pattern,
      definition,
      'apply-to': 'queues',
    })),
  });
}

/** Left to itself, Erlang starts its port mapper as a daemon that outlives the broker. */
async function startPortMapper(PATH: string): Promise<TestServer> {
  const port = await freePort();
  const args = ['-d', '-address', HOST, '-port', String(port)];
  const home = makeHome('epmd');
  return launch({
    home,
    port,
    url: `tcp://${HOST}:${port}`,
    command: 'epmd',
    args,
    env: { PATH },
    ready: /running/,
  });
}
