import { defineSchema } from '../database/migrations.js';
import type { Schema } from '../database/types.js';

/** The tables of two-phase commit, which live only in the database that records decisions. */
export const twoPhaseSchema: Schema = defineSchema('two-phase', [
  `
create table trysail.two_phase_log (
  id uuid not null default gen_random_uuid(),
  singleton boolean primary key default true check (singleton)
);
insert into trysail.two_phase_log default values;

create table trysail.two_phase_decision (
  id text primary key,
  decision text not null check (decision in ('commit', 'abort')),
  participants text[] not null,
  decided_at timestamptz not null default now()
);
create index two_phase_decision_expiry on trysail.two_phase_decision (decided_at)
  where decision = 'commit'`,
]);
