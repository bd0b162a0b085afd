import { defineSchema } from '../../database/migrations.js';
import type { Schema } from '../../database/types.js';
import { SECOND_VERSION } from './schema-2.js';

// JSON is kept as text: jsonb refuses \u0000, and nothing here needs to look inside.
// `mail` counts a saga's signals and its cancellation, and a checkpoint that `rests` suspends it.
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

// Saves the progress of many sagas. The fence locks each row, and is checked again on its newest
// version. Locked rows are skipped, so a caller's open transaction holds up one saga and not the
// batch, and batches cannot deadlock. It is a function for the sake of its settings: a plan kept
// from when the table was small would otherwise go on scanning all of it.
const FIRST_SAVE_FUNCTION = `
  create function trysail.save_sagas(checkpoints json, hold float8, wall_time float8)
  returns table (token uuid, mail integer, committed boolean)
  language plpgsql
  set enable_seqscan = off
  set plan_cache_mode = force_generic_plan
  set jit = off
  as $function$
  #variable_conflict use_column
  begin
    return query
    with fenced as (
      select sent.*, held.mail = sent.mail as is_current, held.mail = sent.mail and rests as leaves
      from json_to_recordset(checkpoints) as sent (
        id text, token uuid, revision integer, mail integer, status text, cause text,
        commits boolean, rests boolean, wake_at float8, result text, problem text,
        slots integer[], entries text[]
      ), lateral (
        select mail from trysail.sagas
        where id = sent.id and token = sent.token and revision < sent.revision
        for no key update skip locked
      ) held
    ), recorded as (
      insert into trysail.saga_steps (saga_id, slot, entry)
      select id, unnest(slots), unnest(entries) from fenced
      on conflict (saga_id, slot) do update set entry = excluded.entry
    )
    update trysail.sagas saga set
      revision    = fenced.revision,
      cause       = fenced.cause,
      committed   = saga.committed or (commits and is_current),
      status      = case when leaves or not rests then fenced.status else saga.status end,
      result      = case when leaves then fenced.result end,
      problem     = case when leaves then fenced.problem end,
      wake_at     = case when leaves then to_timestamp(fenced.wake_at / 1000)
                         else coalesce(saga.wake_at, saga.created_at) end,
      lease_until = case when not leaves then now() + hold * interval '1 millisecond' end,
      finished_at = case when leaves and fenced.status in ('completed', 'compensated')
                         then to_timestamp(wall_time / 1000) end,
      updated_at  = now()
    from fenced
    where saga.id = fenced.id and saga.id = any (array(select id from fenced))
    returning saga.token, saga.mail, saga.committed;
  end
  $function$;
`;

/** The tables of `startSagas`, for migrating ahead of a deploy. */
export const sagasSchema: Schema = defineSchema('sagas', [
  FIRST_TABLES + FIRST_SAVE_FUNCTION,
  SECOND_VERSION,
]);

/** Wakes workers when a saga becomes due. */
export const DUE_CHANNEL = 'sagas';
/** Wakes workers when a saga is sent a signal or cancelled. */
export const SIGNAL_CHANNEL = 'saga-mail';
