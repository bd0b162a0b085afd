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

/** The table of `barrier`, in the called service's database. With an ORM's transactions, `db.ensure` it first. */
export const barrierSchema: Schema = defineSchema('barrier', [FIRST_TABLE]);
