import { circuitsSchema, listOpenCircuits } from '../database/circuits.js';
import type { Database, Schema } from '../database/types.js';
import { consumerSchema } from '../events/consume/schema.js';
import { listGroups } from '../events/operate/groups.js';
import { outboxSchema } from '../events/publish/schema.js';
import { outboxStatus } from '../events/relay/operator.js';
import { unknownIdempotencyKeys } from '../idempotency/database/operator.js';
import { idempotencySchema } from '../idempotency/database/schema.js';
import { countSagas } from '../sagas/operator/count-sagas.js';
import { sagasSchema } from '../sagas/store/schema.js';
import { readVersions } from './features.js';
import type { Figures } from './figures.js';
import { type Finding, findingsOf } from './findings.js';
import { isReadOnly, readOldestTransaction, readPrepared } from './server.js';

/** The figures, and what they mean. */
export interface Status extends Figures {
  /** False if any finding is a `'problem'`. */
  healthy: boolean;
  /** Problems first. */
  findings: Finding[];
}

/** Reads every installed feature, and creates nothing. */
export async function readStatus(db: Database): Promise<Status> {
  const features = (await readVersions(db)).filter(({ installed }) => installed > 0);
  const has = (schema: Schema): boolean =>
    features.some(
      ({ feature, installed, latest }) => feature === schema.feature && installed === latest,
    );
  const [outbox, groups, sagas, unknown, circuits, prepared, oldestTransaction, readOnly] =
    await Promise.all([
      has(outboxSchema) ? outboxStatus(db) : undefined,
      has(consumerSchema) ? listGroups(db) : undefined,
      has(sagasSchema) ? countSagas(db) : undefined,
      has(idempotencySchema) ? unknownIdempotencyKeys(db, { limit: 1000 }) : undefined,
      has(circuitsSchema) ? listOpenCircuits(db) : undefined,
      readPrepared(db),
      readOldestTransaction(db),
      isReadOnly(db),
    ]);
  const figures: Figures = {
    features,
    outbox,
    groups,
    sagas,
    unknownKeys: unknown?.length,
    circuits,
    prepared,
    oldestTransaction,
    readOnly,
  };
  const findings = findingsOf(figures);
  return { healthy: findings.every(({ level }) => level !== 'problem'), findings, ...figures };
}
