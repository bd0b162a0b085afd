import { listOf, optional, readOptions, text } from '../core/options.js';
import { applyMigrations, isCurrent } from '../database/migrations.js';
import { READ_COMMITTED } from '../database/sql.js';
import type { Schema } from '../database/types.js';
import { type ActOptions, commonRules, recorded, type Workplace } from './actions/act.js';
import { type FeatureVersion, readVersions, schemasOf } from './features.js';
import { adminSchema } from './schema.js';

/** Which tables to migrate. */
export interface MigrateOptions extends Pick<ActOptions, 'actor' | 'reason' | 'dryRun'> {
  /** Names from `FEATURES`. The history's table, `'admin'`, is always added. Default: all. */
  features?: readonly string[] | undefined;
}

const rules = {
  features: optional(listOf('features', text)),
  ...commonRules,
};

/** Brings tables up to date, and returns the versions that it found of those that it changed. */
export async function migrate(
  place: Workplace,
  options?: MigrateOptions,
): Promise<FeatureVersion[]> {
  const { features, actor, reason, dryRun } = readOptions('migrate', options, rules);
  const { db } = place;
  const names = features && [...features, adminSchema.feature];
  const schemas = schemasOf(names);
  const pending = (await readVersions(db, names)).filter(
    ({ installed }, index) => !isCurrent(schemas[index] as Schema, installed),
  );
  if (dryRun || pending.length === 0) return pending;
  // Not `ensure`, which a database opened with migrate: 'verify' would refuse.
  const apply = (chosen: Schema[]): Promise<void> =>
    db.transaction(async (tx) => {
      for (const schema of chosen) await applyMigrations(tx, schema);
    }, READ_COMMITTED);
  await apply([adminSchema]);
  const target = { features: pending.map(({ feature }) => feature) };
  await recorded(place, { action: 'migrate', target, actor, reason }, async () => {
    await apply(schemas);
    return { changed: pending.length };
  });
  return pending;
}
