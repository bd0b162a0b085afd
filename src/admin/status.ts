import type { Database, Schema } from '../database/types.js';
import { consumerSchema } from '../events/consume/schema.js';
import { listGroups } from '../events/operate/groups.js';
import { outboxSchema } from '../events/publish/schema.js';
import { outboxStatus } from '../events/relay/operator.js';
import { unknownIdempotencyKeys } from '../idempotency/database/operator.js';
import { idempotencySchema } from '../idempotency/database/schema.js';
import { countSagas } from '../sagas/operator/list-sagas.js';
import { sagasSchema } from '../sagas/store/schema.js';
import { readVersions } from './features.js';
import type { Figures } from './figures.js';
import { type Finding, findingsOf } from './findings.js';

/** The figures, and what they mean. */
export interface Status extends Figures {
  /** False if any finding is a `'problem'`. */
  healthy: boolean;
  /** Problems first. */
  findings: Finding[];
}

// A participant has no tables of ours, so this asks the server.
const PREPARED = `
  select count(*)::float8 as count,
    coalesce(extract(epoch from clock_timestamp() - min(prepared)) * 1000, 0)::float8 as "oldestAge"
  from pg_prepared_xacts
  where database = current_database() and gid like 'trysail:%'`;

/** Reads every installed feature, and creates nothing. */
export async function readStatus(db: Database): Promise<Status> {
  const features = (await readVersions(db)).filter(({ installed }) => installed > 0);
  const has = (schema: Schema): boolean =>
    features.some(
      ({ feature, installed, latest }) => feature === schema.feature && installed === latest,
    );
  const [outbox, groups, sagas, unknown, prepared] = await Promise.all([
    has(outboxSchema) ? outboxStatus(db) : undefined,
    has(consumerSchema) ? listGroups(db) : undefined,
    has(sagasSchema) ? countSagas(db) : undefined,
    has(idempotencySchema) ? unknownIdempotencyKeys(db, { limit: 1000 }) : undefined,
    db.query<Figures['prepared']>(PREPARED),
  ]);
  const figures: Figures = {
    features,
    outbox,
    groups,
    sagas,
    unknownKeys: unknown?.length,
    prepared: prepared.rows[0] as Figures['prepared'],
  };
  const findings = findingsOf(figures);
  return { healthy: findings.every(({ level }) => level !== 'problem'), findings, ...figures };
}
