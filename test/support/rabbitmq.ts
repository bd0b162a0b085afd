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
  const home = makeHome('rabbitmq');
  const port = await freePort();
  const nodePort = String(await freePort());
  const config = [
    `listeners.tcp.default = ${HOST}:${port}`,
    'log.console = true',
    'log.file = false',
    options.config ?? '',
  ];
  // Erlang's port mapper is a daemon that would outlive the broker, and one node can do without it.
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
    // The broker runs a second Erlang just to start the port mapper, and this reaches that one too.
    ERL_FLAGS: `-start_epmd false -erl_epmd_port ${nodePort}`,
    ERL_CRASH_DUMP_SECONDS: '0',
  };
  const url = `amqp://guest:guest@${HOST}:${port}`;
  return launch({ home, port, url, command, args: [], env, ready: /Server startup complete/ });
}
