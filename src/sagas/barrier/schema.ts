import { defineSchema } from '../../database/migrations.js';
import type { Schema } from '../../database/types.js';

const FIRST_TABLE = `
  create table trysail.barriers (
    key        text collate "C" primary key,
    -- 'open' is never committed: it holds the key while a transaction decides.
    state      text not null check (state in ('open', 'done', 'undone')),
    result     text,
    updated_at timestamptz not null default now()
  );

  create index barriers_updated on trysail.barriers (updated_at);
`;

// Only a saga's key says when it was issued. The horizon is the latest such date of any pruned key:
// a key from after it that is not in the table has never been seen.
const EXPIRY = `
  alter table trysail.barriers add column issued_at timestamptz, add column expires_at timestamptz;
  create index barriers_expiring on trysail.barriers (expires_at) where expires_at is not null;

  create table trysail.barrier_horizon (
    is_only   boolean primary key default true check (is_only),
    issued_at timestamptz not null
  );
`;

/** The tables of `barrier`, in the called service's database. With an ORM's transactions, `db.ensure` it first. */
export const barrierSchema: Schema = defineSchema('barrier', [FIRST_TABLE, EXPIRY]);
