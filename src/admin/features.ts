import { oneOf } from '../core/options.js';
import { circuitsSchema } from '../database/circuits.js';
import {
  installedVersion,
  isCurrent,
  migrationNeeded,
  migrationSql,
} from '../database/migrations.js';
import type { Database, Schema } from '../database/types.js';
import { postgresBrokerSchema } from '../events/brokers/postgres/schema.js';
import { consumerSchema } from '../events/consume/schema.js';
import { outboxSchema } from '../events/publish/schema.js';
import { replicaSchema } from '../events/replica/schema.js';
import { idempotencySchema } from '../idempotency/database/schema.js';
import { jobsSchema } from '../jobs/store/schema.js';
import { barrierSchema } from '../sagas/barrier/schema.js';
import { sagasSchema } from '../sagas/store/schema.js';
import { twoPhaseSchema } from '../two-phase/schema.js';
import { adminSchema } from './schema.js';

const SCHEMAS = [
  outboxSchema,
  postgresBrokerSchema,
  consumerSchema,
  replicaSchema,
  sagasSchema,
  barrierSchema,
  jobsSchema,
  idempotencySchema,
  twoPhaseSchema,
  circuitsSchema,
  adminSchema,
];

/** The names of the features that have tables. */
export const FEATURES: readonly string[] = SCHEMAS.map(({ feature }) => feature);

/** A feature's tables in one database. */
export interface FeatureVersion {
  feature: string;
  /** 0 if the database has none. */
  installed: number;
  /** The newest that this code knows. */
  latest: number;
}

/** The schemas with these names, or all of them. */
export function schemasOf(features: readonly string[] = FEATURES): Schema[] {
  for (const feature of features) oneOf(...FEATURES)(feature, 'A feature');
  return SCHEMAS.filter(({ feature }) => features.includes(feature));
}

export function readVersions(
  db: Database,
  features?: readonly string[],
): Promise<FeatureVersion[]> {
  return Promise.all(
    schemasOf(features).map(async (schema) => ({
      feature: schema.feature,
      installed: await installedVersion(db, schema),
      latest: schema.migrations.length,
    })),
  );
}

/** The SQL that creates these features' tables (default: all), or upgrades those that `db` has. */
export async function pendingSql(features?: readonly string[], db?: Database): Promise<string> {
  const parts: string[] = [];
  for (const schema of schemasOf(features)) {
    const from = db ? await installedVersion(db, schema) : 0;
    if (!isCurrent(schema, from)) parts.push(migrationSql(schema, from));
  }
  return parts.join('\n');
}

/**
 * Whether the database has this feature. Tables of another version throw: an operator's tool must
 * not upgrade them, as a side effect, under the services that use them.
 */
export async function hasFeature(db: Database, schema: Schema): Promise<boolean> {
  const version = await installedVersion(db, schema);
  if (version === 0) return false;
  if (isCurrent(schema, version)) return true;
  throw migrationNeeded(schema, `they are at ${version}. Run: trysail migrate`);
}
