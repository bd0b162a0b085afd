import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { cleanUpAfterUs, signal, signalTree } from './processes.js';

export const HOST = '127.0.0.1';
const START_LIMIT = 110_000;

/** A throw-away server on a loopback port. It keeps its port and files until `stop`. */
export interface TestServer {
  readonly url: string;
  readonly port: number;
  readonly directory: string;
  /** Starts it again after `shutDown` or `kill`, and waits until it answers. */
  start(): Promise<void>;
  /** Ends it in good order. */
  shutDown(): Promise<void>;
  /** Ends it and all its processes with SIGKILL. */
  kill(): Promise<void>;
  restart(): Promise<void>;
  /** SIGSTOP: connections stay open, and nothing is answered. */
  freeze(): void;
  thaw(): void;
  /** What it has printed. */
  log(): string;
  /** Ends it for good, and removes its files. */
  stop(): Promise<void>;
}

/** A server's directory, and the user that it runs as. */
export interface Home {
  directory: string;
  user: { uid?: number; gid?: number };
  /** Writes a file that the server can read, and returns its path. */
  write(name: string, content: string): string;
  remove(): Promise<void>;
}

export interface ServerPlan {
  home: Home;
  url: string;
  port: number;
  command: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
  /** Printed once it is ready. */
  ready: RegExp;
  /** Default: SIGTERM. */
  shutDownSignal?: NodeJS.Signals;
}

/** `unprivileged` is for servers that refuse to run as root. */
export function makeHome(name: string, unprivileged = false): Home {
  const directory = mkdtempSync(join(tmpdir(), `trysail-${name}-`));
  const dismiss = cleanUpAfterUs({ directory });
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']).toString());
  const user = unprivileged && process.getuid?.() === 0 ? { uid: id('-u'), gid: id('-g') } : {};
  const hand = (path: string): string => {
    if (user.uid !== undefined) chownSync(path, user.uid, user.gid);
    return path;
  };
  return {
    directory: hand(directory),
    user,
    write(file, content) {
      writeFileSync(join(directory, file), content, { mode: 0o600 });
      return hand(join(directory, file));
    },
    async remove() {
      await rm(directory, { recursive: true, force: true, maxRetries: 5 });
      dismiss();
    },
  };
}

/** A free port below the range of outgoing connections, so that none takes it while its server is down. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_000);
    const server = createServer().listen(port, HOST);
    if (!(await succeeds(once(server, 'listening')))) continue;
    await once(server.close(), 'close');
    return port;
  }
}

export async function launch(plan: ServerPlan): Promise<TestServer> {
  const { home, port } = plan;
  const logFile = home.write('server.log', '');
  const log = (): string => readFileSync(logFile, 'utf8');
  let child: ChildProcess | undefined;

  async function start(): Promise<void> {
    if (child) return;
    const from = log().length;
    const output = openSync(logFile, 'a');
    const started = spawn(plan.command, plan.args, {
      cwd: home.directory,
      env: { ...process.env, ...plan.env },
      stdio: ['ignore', output, output],
      detached: true,
      ...home.user,
    });
    closeSync(output);
    await once(started, 'spawn');
    const dismiss = cleanUpAfterUs({ pid: started.pid });
    started.unref();
    child = started.once('exit', () => {
      child = undefined;
      dismiss();
    });
    const deadline = Date.now() + START_LIMIT;
    while (!(plan.ready.test(log().slice(from)) && (await accepts(port)))) {
      if (!child || Date.now() > deadline) {
        throw new Error(`${plan.command} did not start:\n${log().slice(from).slice(-4000)}`);
      }
      await pause(20);
    }
  }

  async function end(send: (pid: number) => void): Promise<void> {
    if (!child?.pid) return;
    child.ref();
    const exited = once(child, 'exit');
    send(child.pid);
    await exited;
  }

  const toAll = (name: 'SIGSTOP' | 'SIGCONT') => (): void => {
    if (child?.pid) signalTree(child.pid, name);
  };
  const server: TestServer = {
    url: plan.url,
    port,
    directory: home.directory,
    log,
    start,
    freeze: toAll('SIGSTOP'),
    thaw: toAll('SIGCONT'),
    kill: () => end((pid) => signalTree(pid, 'SIGKILL')),
    shutDown: () =>
      end((pid) => {
        server.thaw();
        signal(pid, plan.shutDownSignal ?? 'SIGTERM');
      }),
    restart: () => server.shutDown().then(() => server.start()),
    stop: () => server.kill().then(() => home.remove()),
  };
  await start().catch(async (error) => {
    await server.stop();
    throw error;
  });
  return server;
}

async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return succeeds(once(socket, 'connect')).finally(() => socket.destroy());
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}
