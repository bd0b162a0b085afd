import { defineSchema } from '../../database/migrations.js';
import type { Schema } from '../../database/types.js';

/** The table of idempotency keys, for those who migrate ahead of time. */
export const idempotencySchema: Schema = defineSchema('idempotency', [
  `
  create table trysail.idempotency_keys (
    id          text collate "C" primary key,
    fingerprint text not null,
    token       text not null,
    lease_until timestamptz not null,
    expires_at  timestamptz not null,
    status      smallint,
    headers     json,
    body        bytea
  );
  create index idempotency_keys_expiry on trysail.idempotency_keys (expires_at);
  `,
]);
