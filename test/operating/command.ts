import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';

// Test files that run side by side must not write over each other's.
const FOLDER = `build/command-${process.env.VITEST_POOL_ID}`;
const COMMAND = [process.execPath, `${FOLDER}/main.js`];

/** Compiles the command once, which costs far less than doing so in each of its processes. */
export async function buildCommand(): Promise<void> {
  await build({
    entryPoints: ['src/cli/main.ts'],
    outdir: FOLDER,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
}

export interface Ended {
  code: number;
  out: string;
  err: string;
}

/** Starts a program whose only database is `url`, and kills it if the test ends first. */
export function launch([file = '', ...args]: string[], url: string | undefined, more: object = {}) {
  const env = { PATH: process.env.PATH, DATABASE_URL: url, TRYSAIL_ACTOR: 'on-call', ...more };
  const child = spawn(file, args, { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const printed = { out: '', err: '' };
  child.stdout.on('data', (chunk) => (printed.out += chunk));
  child.stderr.on('data', (chunk) => (printed.err += chunk));
  const ended = once(child, 'close').then(([code]): Ended => ({ code, ...printed }));
  return { child, printed, ended };
}

export const startCommand = (url: string | undefined, ...args: string[]) =>
  launch([...COMMAND, ...args], url);

/** Runs `trysail ...args` as a process of its own. */
export const trysail = (url: string | undefined, ...args: string[]): Promise<Ended> =>
  startCommand(url, ...args).ended;

/** Runs it in a terminal, which util-linux's `script` provides. */
export const inTerminal = (url: string, words: string) =>
  launch(
    ['script', '--quiet', '--return', '--command', `${COMMAND.join(' ')} ${words}`, '/dev/null'],
    url,
  );
