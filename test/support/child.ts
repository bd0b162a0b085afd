import { fork, type Serializable } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { cleanUpAfterUs } from './processes.js';

export interface ChildOptions {
  args?: string[];
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** More options for Node itself. */
  execArgv?: string[];
  /** Also prints what it prints. Default: false. */
  echo?: boolean;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** A script in a process of its own, which talks by `process.send` and `process.on('message')`. */
export interface Child<Message = unknown> {
  readonly pid: number;
  /** Every message that it has sent. */
  readonly messages: readonly Message[];
  readonly exited: Promise<Exit>;
  send(message: Serializable): void;
  /** Takes the first message that matches and has not been taken. Rejects if the process ends first. */
  message(matches?: (message: Message) => unknown): Promise<Message>;
  /** What it has printed lately. */
  output(): string;
  /** Sends a signal, SIGKILL by default, and waits for it to end. */
  kill(signal?: NodeJS.Signals): Promise<Exit>;
  freeze(): void;
  thaw(): void;
  /** Kills it if it is still running. */
  stop(): Promise<void>;
}

const KEPT_OUTPUT = 200_000;

/** Starts a script: TypeScript through tsx, or its `.js` where only the compiled file is there. */
export function startChild<Message = unknown>(
  script: URL | string,
  options: ChildOptions = {},
): Child<Message> {
  const path = locate(typeof script === 'string' ? script : fileURLToPath(script));
  const tsx = (): string => pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
  const child = fork(path, options.args ?? [], {
    env: { ...process.env, ...options.env },
    execArgv: [...(path.endsWith('.ts') ? ['--import', tsx()] : []), ...(options.execArgv ?? [])],
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  child.once('exit', cleanUpAfterUs({ pid: child.pid }));
  const messages: Message[] = [];
  const untaken: Message[] = [];
  const changes = new EventEmitter().setMaxListeners(0);
  let output = '';
  let exit: Exit | undefined;

  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT);
      if (options.echo) process.stderr.write(text);
    });
  }
  child.on('message', (message) => {
    messages.push(message as Message);
    untaken.push(message as Message);
    changes.emit('change');
  });
  const exited = new Promise<Exit>((resolve) => {
    child.once('close', (code, signal) => {
      exit = { code, signal };
      changes.emit('change');
      resolve(exit);
    });
  });

  function kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<Exit> {
    child.kill(signal);
    return exited;
  }

  return {
    pid: child.pid as number,
    messages,
    exited,
    // A message to a process that has just been killed is lost, as it would be on a network.
    send: (message) => void child.send(message, () => {}),
    async message(matches = () => true) {
      for (;;) {
        const index = untaken.findIndex((message) => matches(message));
        if (index >= 0) return untaken.splice(index, 1)[0] as Message;
        if (exit) throw new Error(`${path} ended (${exit.signal ?? exit.code}):\n${output}`);
        await once(changes, 'change');
      }
    },
    output: () => output,
    kill,
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    async stop() {
      await kill();
    },
  };
}

function locate(path: string): string {
  const candidates = [path, path.replace(/\.ts$/, '.js'), path.replace(/\.js$/, '.ts')];
  return candidates.find((candidate) => existsSync(candidate)) ?? path;
}
