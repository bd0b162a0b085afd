import { execFileSync, spawn } from 'node:child_process';
import type { Socket } from 'node:net';

/** A process and all that descend from it, parents first. PostgreSQL's children leave its group. */
export function processTree(root: number): number[] {
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number) as [number, number]);
  const tree = [root];
  for (const parent of tree) {
    tree.push(...table.filter(([, itsParent]) => itsParent === parent).map(([pid]) => pid));
  }
  return tree;
}

export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

/** Signals a process and its descendants. */
export function signalTree(root: number, name: 'SIGKILL' | 'SIGSTOP' | 'SIGCONT'): void {
  // Stopped first, it cannot start a child that the list would miss.
  signal(root, 'SIGSTOP');
  for (const pid of processTree(root).reverse()) signal(pid, name);
}

// It waits on a pipe from this process. A line dismisses it; the pipe closing means that we died.
const UNDERTAKER = `
  read -r _ && exit
  bury() {
    kill -STOP "$1"
    for child in $(ps -A -o pid=,ppid= | awk -v parent="$1" '$2 == parent { print $1 }'); do
      bury "$child"
    done
    kill -KILL "$1"
  }
  [ -n "$1" ] && bury "$1"
  [ -n "$2" ] && sleep 1 && rm -rf "$2"`;

/**
 * Kills a process tree, or removes a directory, if this process ends in any way, SIGKILL included.
 * The returned function calls that off.
 */
export function cleanUpAfterUs(what: { pid?: number; directory?: string }): () => void {
  const undertaker = spawn(
    'sh',
    ['-c', UNDERTAKER, 'undertaker', String(what.pid ?? ''), what.directory ?? ''],
    { detached: true, stdio: ['pipe', 'ignore', 'ignore'] },
  );
  undertaker.unref();
  (undertaker.stdin as Socket).on('error', () => {}).unref();
  return () => void undertaker.stdin.end('\n');
}
