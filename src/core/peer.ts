import { createRequire } from 'node:module';
import { UsageError } from './errors.js';

/**
 * Loads an optional peer dependency, as in `loadPeer('pg', () => import('pg'))`. If it is not
 * installed, the error gives the install line.
 */
export async function loadPeer<Module>(name: string, load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (error) {
    throw explained(name, error);
  }
}

/** The same for code that cannot wait. */
export function requirePeer(name: string): unknown {
  try {
    return createRequire(import.meta.url)(name);
  } catch (error) {
    throw explained(name, error);
  }
}

function explained(name: string, error: unknown): unknown {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (code !== 'ERR_MODULE_NOT_FOUND' && code !== 'MODULE_NOT_FOUND') return error;
  return new UsageError(`This part of Trysail needs ${name}. Run: npm install ${name}`, {
    code: 'MISSING_DEPENDENCY',
    cause: error,
  });
}
