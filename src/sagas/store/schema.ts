import { defineSchema } from '../../database/migrations.js';
import type { Schema } from '../../database/types.js';

// JSON is kept as text: jsonb refuses \u0000, and nothing here needs to look inside.
const FIRST_TABLES = `
  create table trysail.sagas (
    id          text collate "C" primary key,
    number      bigint generated always as identity,
    name        text collate "C" not null,
    version     integer not null,
    status      text collate "C" not null default 'running',
    nonce       uuid not null,
    input       text,
    traceparent text,
    result      text,
    cause       text,
    problem     text,
    committed   boolean not null default false,
    cancelled   text,
    mail        integer not null default 0,
    -- When it is due, by the workers' clocks. It stays in the past while a worker has it.
    wake_at     timestamptz,
    -- The lease, by the database's clock. No index holds these, so a checkpoint touches none.
    token       uuid,
    revision    integer not null default 0,
    owner       text,
    lease_until timestamptz,
    created_at  timestamptz not null,
    updated_at  timestamptz not null default now(),
    finished_at timestamptz
  ) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);

  create index sagas_due on trysail.sagas (name, version, wake_at) where wake_at is not null;
  create index sagas_listed on trysail.sagas (name, status, number) include (version);
  create index sagas_finished on trysail.sagas (finished_at) where finished_at is not null;

  create table trysail.saga_steps (
    saga_id text collate "C" not null,
    slot    integer not null,
    entry   text not null,
    primary key (saga_id, slot)
  ) with (fillfactor = 80);

  create table trysail.saga_signals (
    saga_id text collate "C" not null,
    number  integer not null,
    name    text not null,
    key     text,
    data    text,
    sent_at timestamptz not null default now(),
    primary key (saga_id, number),
    unique (saga_id, key)
  );
`;

/** The tables of `startSagas`, for migrating ahead of a deploy. */
export const sagasSchema: Schema = defineSchema('sagas', [FIRST_TABLES]);

/** Wakes workers when a saga becomes due. */
export const DUE_CHANNEL = 'sagas';
/** Wakes workers when a saga is sent a signal or cancelled. */
export const MAIL_CHANNEL = 'saga-mail';
