import { defineSchema } from '../database/migrations.js';
import type { Schema } from '../database/types.js';

/** The table that records operators' actions, for migrating ahead of a deploy. */
export const adminSchema: Schema = defineSchema('admin', [
  `
  -- JSON is kept as text, because jsonb cannot hold an escaped NUL.
  create table trysail.admin_actions (
    id         bigint generated always as identity primary key,
    action     text not null,
    target     text not null,
    actor      text not null,
    reason     text,
    started_at timestamptz not null default now(),
    ended_at   timestamptz,
    changed    bigint,
    error      text
  );
  `,
]);
