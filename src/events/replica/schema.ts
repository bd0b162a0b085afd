import { defineSchema } from '../../database/migrations.js';
import type { Schema } from '../../database/types.js';

/** The tables of replicas, for migrating ahead of a deploy. They need `consumerSchema` too. */
export const replicaSchema: Schema = defineSchema('replica', [
  `
  create table trysail.replica_rows (
    stream text collate "C" not null,
    name text collate "C" not null,
    key text collate "C" not null,
    -- Not jsonb, which cannot hold an escaped NUL.
    value json not null,
    primary key (stream, name, key)
  ) with (fillfactor = 80);

  -- The default name of this database's replicas. Two services with one name would split the events.
  create table trysail.replica_name (name text primary key);
  insert into trysail.replica_name values ('replica-' || left(gen_random_uuid()::text, 8));
  `,
]);
