import { resolve } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import { loadPeer } from '../../core/peer.js';
import type { Driver } from '../database.js';
import { loadPg } from '../pg.js';
import { prepareDirectory } from './directory.js';
import { lockDirectory } from './lock.js';
import { EngineSocket } from './socket.js';
import { SYNC_PARAMETERS, syncingFiles } from './sync.js';

/** A row held by a prepared transaction would freeze the process, as nothing else could release it. */
const NO_PREPARED_TRANSACTIONS = ['-c', 'max_prepared_transactions=0'];

/** Starts PGlite, on a directory or else in memory, behind a pool of one connection. */
export async function embeddedDriver(directory: string | undefined): Promise<Driver> {
  const { PGlite } = await loadPeer('@electric-sql/pglite', () => import('@electric-sql/pglite'));
  const { Pool, encode } = await loadPg();
  const startParams = [...PGlite.defaultStartParams, ...NO_PREPARED_TRANSACTIONS];
  const { engine, unlock } =
    directory === undefined
      ? { engine: await PGlite.create({ startParams }), unlock: undefined }
      : await startOnDisk(PGlite, resolve(directory), startParams);
  const pool = new Pool({
    stream: () => new EngineSocket(engine),
    max: 1,
    idleTimeoutMillis: 0,
    pipeline: true,
    // Stated, so that PG* variables meant for a server do not apply.
    ssl: false,
    sslnegotiation: 'postgres',
    user: 'postgres',
  });
  async function close(): Promise<void> {
    try {
      await pool.end();
      await keepingExitCode(() => engine.close());
    } finally {
      await unlock?.();
    }
  }
  return { pool, encode, close };
}

async function startOnDisk(
  Engine: typeof PGlite,
  directory: string,
  parameters: string[],
): Promise<{ engine: PGlite; unlock(): Promise<void> }> {
  const unlock = await lockDirectory(directory);
  try {
    const markCreated = await prepareDirectory(directory);
    const engine = await Engine.create({
      dataDir: directory,
      startParams: [...parameters.filter((parameter) => parameter !== '-F'), ...SYNC_PARAMETERS],
      extensions: { syncingFiles },
    });
    await markCreated();
    return { engine, unlock };
  } catch (error) {
    await unlock();
    throw error;
  }
}

/** The engine "exits" with 0 as it closes, which would hide a failure that the program has recorded. */
async function keepingExitCode(work: () => Promise<void>): Promise<void> {
  const { exitCode } = process;
  await work();
  if (exitCode !== undefined) process.exitCode = exitCode;
}
