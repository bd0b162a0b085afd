import { join } from 'node:path';
import { programPath } from './programs.js';
import { freePort, HOST, launch, makeHome, type TestServer } from './server.js';

export interface RabbitmqOptions {
  /** More lines of rabbitmq.conf, such as `default_pass` or `listeners.ssl.default`. */
  config?: string;
}

/** Starts a RabbitMQ, whose queues outlast a restart. It takes some seconds, so share it between tests. */
export async function startRabbitmq(options: RabbitmqOptions = {}): Promise<TestServer> {
  const command = programPath('rabbitmq');
  const mapper = await startPortMapper();
  const home = makeHome('rabbitmq');
  const port = await freePort();
  const nodePort = String(await freePort());
  const config = [
    `listeners.tcp.default = ${HOST}:${port}`,
    'log.console = true',
    'log.file = false',
    options.config ?? '',
  ];
  const erlang = [
    '-kernel inet_dist_use_interface {127,0,0,1}',
    '+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none',
  ];
  const env = {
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

/** Left to itself, Erlang starts its port mapper as a daemon that outlives the broker. */
async function startPortMapper(): Promise<TestServer> {
  const port = await freePort();
  const args = ['-d', '-address', HOST, '-port', String(port)];
  const home = makeHome('epmd');
  return launch({
    home,
    port,
    url: `tcp://${HOST}:${port}`,
    command: 'epmd',
    args,
    ready: /running/,
  });
}
