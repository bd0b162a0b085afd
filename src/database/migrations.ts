import { UsageError } from '../core/errors.js';
import { show } from '../core/show.js';
import { DatabaseError } from './errors.js';
import { own } from './parsers.js';
import type { Queryable, Schema } from './types.js';

/** One lock for every feature, as they share the schema. The number spells "trysail". */
const LOCK = 'select pg_advisory_xact_lock(32776963227281772)';

const CREATE_SCHEMA = 'create schema if not exists trysail';

const CREATE_HISTORY = `create table if not exists trysail.migration (
  feature text not null,
  version integer not null,
  applied_at timestamptz not null default now(),
  primary key (feature, version)
)`;

// Asking the catalogs raises no error, which would fail the caller's transaction.
const FIND_HISTORY = own(`
  select c.oid is not null as has_history
  from pg_catalog.pg_namespace n
  left join pg_catalog.pg_class c on c.relnamespace = n.oid and c.relname = 'migration'
  where n.nspname = 'trysail'`);

const READ_VERSION = `
  select coalesce(max(version), 0) as version from trysail.migration where feature = $1`;

/** Declares a feature's tables: the SQL of each version in turn. A released version never changes. */
export function defineSchema(feature: string, migrations: readonly string[]): Schema {
  if (typeof feature !== 'string' || !/^[a-z][a-z0-9_-]*$/.test(feature)) {
    throw new UsageError(
      `A schema's name takes lower-case letters, digits, _ and -, not ${show(feature)}.`,
    );
  }
  return { feature, migrations };
}

/** The version of a feature's tables in this database: 0 if it has none. */
export async function installedVersion(db: Queryable, schema: Schema): Promise<number> {
  const [found] = (await db.query<{ has_history: boolean }>(FIND_HISTORY)).rows;
  if (!found?.has_history) return 0;
  const { rows } = await db.query<{ version: number }>(READ_VERSION, [schema.feature]);
  return rows[0]?.version ?? 0;
}

/** Whether the database has a feature's tables, without making them. Throws if they are newer than this code. */
export async function hasTables(db: Queryable, schema: Schema): Promise<boolean> {
  const version = await installedVersion(db, schema);
  return isCurrent(schema, version) || version > 0;
}

/**
 * The SQL that brings a feature's tables from version `from` (default: 0, none) to the newest, for
 * your own migration tool. Run it in one transaction.
 */
export function migrationSql(schema: Schema, from = 0): string {
  const steps = stepsOf(schema, from);
  if (steps.length === 0) return '';
  const statements = from === 0 ? [CREATE_SCHEMA, CREATE_HISTORY, ...steps] : steps;
  return `${[LOCK, ...statements].join(';\n\n')};\n`;
}

/** Applies what is missing, in a read-committed transaction, and returns the version that it found. */
export async function applyMigrations(tx: Queryable, schema: Schema): Promise<number> {
  await tx.query(LOCK);
  const from = await installedVersion(tx, schema);
  if (isCurrent(schema, from)) return from;
  const [found] = (await tx.query<{ has_history: boolean }>(FIND_HISTORY)).rows;
  // "If not exists" still asks for the right to create, which a role that was given the schema lacks.
  if (!found) await tx.query(CREATE_SCHEMA);
  if (!found?.has_history) await tx.query(CREATE_HISTORY);
  for (const step of stepsOf(schema, from)) await tx.query(step);
  return from;
}

/** Whether nothing is left to apply. Throws if the tables are newer than this code. */
export function isCurrent(schema: Schema, version: number): boolean {
  const known = schema.migrations.length;
  if (version <= known) return version === known;
  throw new DatabaseError(
    `The ${schema.feature} tables are at version ${version}, and this code knows only ${known}. Upgrade Trysail here.`,
    { code: 'SCHEMA_TOO_NEW', outcome: 'refused' },
  );
}

export function migrationNeeded(schema: Schema, reason: string, cause?: unknown): DatabaseError {
  return new DatabaseError(
    `The ${schema.feature} tables need migrating to version ${schema.migrations.length}: ${reason}`,
    { code: 'MIGRATION_NEEDED', outcome: 'refused', cause },
  );
}

function stepsOf({ feature, migrations }: Schema, from: number): string[] {
  return migrations.slice(from).flatMap((sql, index) => {
    const version = from + index + 1;
    return [
      // The line break keeps a closing comment from swallowing the semicolon that follows.
      `-- ${feature}, version ${version}\n${sql.trim().replace(/;$/, '')}\n`,
      `insert into trysail.migration (feature, version) values ('${feature}', ${version})`,
    ];
  });
}
