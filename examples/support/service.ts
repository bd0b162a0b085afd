import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

/** An example's service, running as a process of its own. */
export interface Service {
  /** The first `http://` address that it printed. Empty if its ready line had none. */
  url: string;
  process: ChildProcess;
  /** Signals it and waits for it to exit. Default: `SIGKILL`. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

export interface ServiceOptions {
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  /** Matches the line that it prints once it is ready. Default: any line with an `http://` address. */
  ready?: RegExp;
  /** Gets each line that it prints. */
  onLine?: (line: string) => void;
  /** Holds back what it logs, unless it fails. Default: false. */
  quiet?: boolean;
}

const ADDRESS = /http:\/\/\S+/;
const running = new Set<ChildProcess>();

process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));
process.once('SIGINT', () => process.exit(130));
process.once('SIGTERM', () => process.exit(143));

/** Runs a TypeScript file until it says that it is ready. It is killed when this process exits. */
export function startService(file: URL, options: ServiceOptions = {}): Promise<Service> {
  const { env, ready = ADDRESS, onLine, quiet = false } = options;
  const child = spawn(process.execPath, ['--import', 'tsx', fileURLToPath(file)], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  running.add(child);
  if (!quiet) child.stderr.on('data', (logged) => process.stderr.write(logged));
  else void text(child.stderr).then((logged) => child.killed || process.stderr.write(logged));
  const exited = once(child, 'exit').finally(() => running.delete(child));
  const stop = async (signal: NodeJS.Signals = 'SIGKILL'): Promise<void> => {
    child.kill(signal);
    await exited;
  };

  return new Promise((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      onLine?.(line);
      if (ready.test(line)) resolve({ url: ADDRESS.exec(line)?.[0] ?? '', process: child, stop });
    });
    exited.then(
      () => reject(new Error(`${fileURLToPath(file)} exited before it was ready.`)),
      reject,
    );
  });
}
