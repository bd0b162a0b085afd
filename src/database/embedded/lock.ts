import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, realpath, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { DatabaseError } from '../errors.js';

const PREFIX = 'trysail.lock.';
const ATTEMPTS = 5;
/** A socket's path holds 104 bytes on macOS, of which the file's name takes 26. */
const LONGEST_DIRECTORY = 75;

type Unlock = () => Promise<void>;

export function isLockFile(name: string): boolean {
  return name.startsWith(PREFIX);
}

/**
 * Takes a directory for this process, or throws. The lock is a listening socket, so the kernel
 * decides: it is free the moment that its holder is killed, and stays held while its holder is
 * frozen. A lock file with a process id or a heartbeat gets one of the two wrong.
 */
export async function lockDirectory(directory: string): Promise<Unlock> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const claim = process.platform === 'win32' ? claimPipe : claimSocket;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const unlock = await claim(directory);
    if (unlock) return unlock;
    // Two that arrive together both step back, and then come again at different times.
    await pause(Math.random() * 40 * attempt);
  }
  throw new DatabaseError(
    `The embedded database in ${directory} is already open. It serves one openDatabase() at a time: close the other, or use PostgreSQL.`,
    { code: 'DATABASE_LOCKED', outcome: 'not-run' },
  );
}

/** Each contender listens under a name of its own before it looks for others, so two cannot both miss. */
function claimSocket(directory: string): Promise<Unlock | undefined> {
  return withShortPath(directory, async (short) => {
    const own = PREFIX + randomBytes(6).toString('hex');
    const server = await listen(join(short, own));
    const unlock = async (): Promise<void> => {
      server.close();
      await rm(join(directory, own), { force: true });
    };
    const others = (await readdir(directory)).filter((name) => isLockFile(name) && name !== own);
    const held = await Promise.all(others.map((name) => isListening(join(short, name))));
    // An earlier holder may have swept our file away in the instant before we listened.
    if (held.includes(true) || !(await isListening(join(short, own)))) {
      await unlock();
      return undefined;
    }
    await Promise.all(others.map((name) => rm(join(directory, name), { force: true })));
    return unlock;
  });
}

/** Windows has no socket files, but gives a pipe's name to one process at a time. */
async function claimPipe(directory: string): Promise<Unlock | undefined> {
  const name = createHash('sha256')
    .update(await realpath(directory))
    .digest('hex');
  const server = await listen(`\\\\.\\pipe\\${PREFIX}${name}`).catch(() => undefined);
  return server && (async () => void server.close());
}

async function listen(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).unref();
  // Exclusive, or the workers of a cluster would share their primary's socket.
  await once(server.listen({ path, exclusive: true }), 'listening');
  return server;
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    // Anything else, such as the full backlog of a frozen holder, may mean that it is held.
    return !['ECONNREFUSED', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    socket.destroy();
  }
}

async function withShortPath<Result>(
  directory: string,
  work: (path: string) => Promise<Result>,
): Promise<Result> {
  if (Buffer.byteLength(directory) <= LONGEST_DIRECTORY) return work(directory);
  const scratch = await mkdtemp(join(tmpdir(), 'trysail-'));
  try {
    await symlink(directory, join(scratch, 'd'));
    return await work(join(scratch, 'd'));
  } finally {
    await rm(scratch, { recursive: true });
  }
}
