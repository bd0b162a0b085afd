import { readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UsageError } from '../../core/errors.js';
import { isLockFile } from './lock.js';
import { syncPath } from './sync.js';

/** Present from before the first file of a new database is written until the last is synced. */
const UNFINISHED = 'trysail.unfinished';
/** What a fresh volume, a file browser or a repository leaves in a directory that is otherwise empty. */
const BYSTANDERS = new Set(['lost+found', '.DS_Store', '.gitignore', '.gitkeep']);

/**
 * Readies a locked directory for the engine, and returns what to call once it has started. PGlite
 * takes a half-written database for a whole one, so a first start that was cut short begins again.
 */
export async function prepareDirectory(directory: string): Promise<() => Promise<void>> {
  const names = (await readdir(directory)).filter(isData);
  const marker = join(directory, UNFINISHED);
  if (!names.includes(UNFINISHED)) {
    if (names.includes('PG_VERSION')) return async () => {};
    if (names.length > 0) {
      throw new UsageError(
        `${directory} holds files that are not a database. Give an empty or a new directory.`,
      );
    }
  }
  for (const name of names.filter((each) => each !== UNFINISHED)) {
    await rm(join(directory, name), { recursive: true });
  }
  await writeFile(marker, '');
  syncPath(directory);
  return async () => {
    await syncTree(directory);
    await rm(marker);
    syncPath(directory);
    syncPath(dirname(directory));
  };
}

function isData(name: string): boolean {
  return !isLockFile(name) && !BYSTANDERS.has(name);
}

async function syncTree(directory: string): Promise<void> {
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (!isData(entry.name)) continue;
    const path = join(directory, entry.name);
    if (entry.isDirectory()) await syncTree(path);
    syncPath(path);
  }
}
