import fs from 'node:fs';
import type { Extension } from '@electric-sql/pglite';

/** Of the ways to sync the log, only `fsync` reaches the engine's file system. */
export const SYNC_PARAMETERS = ['-c', 'fsync=on', '-c', 'wal_sync_method=fsync'];

/** The parts of Emscripten's bridge to Node's files that are needed here. */
interface NodeFiles {
  stream_ops: { fsync?(stream: { nfd: number }): number };
}

/** Emscripten's number for an I/O error. PostgreSQL stops on one, and so never confirms the commit. */
const EIO = 29;

/** PGlite's files have no sync operation, so PostgreSQL's calls succeed and do nothing. This adds it. */
export const syncingFiles: Extension = {
  name: 'syncing-files',
  async setup(_engine, options) {
    const install = (module: { NODEFS: NodeFiles }): void => {
      module.NODEFS.stream_ops.fsync = (stream) => {
        try {
          // Windows cannot sync a directory.
          if (process.platform === 'win32' && fs.fstatSync(stream.nfd).isDirectory()) return 0;
          fs.fsyncSync(stream.nfd);
          return 0;
        } catch {
          return EIO;
        }
      };
    };
    return { emscriptenOpts: { ...options, preRun: [...options.preRun, install] } };
  },
};

/** Syncs a file or a directory by name. */
export function syncPath(path: string): void {
  // Windows cannot sync what is open only for reading, nor a directory at all.
  if (process.platform === 'win32') return;
  const descriptor = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
