import { installedVersion, isCurrent } from '../../database/migrations.js';
import type { Database } from '../../database/types.js';
import { sagasSchema } from '../store/schema.js';

const current = new WeakSet<Database>();

/** The version of the sagas' tables, or 0 if there are none. Looking at sagas changes no table. */
export async function tablesVersion(db: Database): Promise<number> {
  if (current.has(db)) return sagasSchema.migrations.length;
  const version = await installedVersion(db, sagasSchema);
  if (isCurrent(sagasSchema, version)) current.add(db);
  return version;
}
