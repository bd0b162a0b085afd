SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA trysail;

CREATE FUNCTION trysail.save_sagas(checkpoints json, hold double precision, wall_time double precision) RETURNS TABLE(token uuid, mail integer, committed boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
  $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.effect (
    number integer NOT NULL,
    saga text NOT NULL,
    what text NOT NULL
);

CREATE SEQUENCE public.effect_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.effect_number_seq OWNED BY public.effect.number;

CREATE TABLE public.entry (
    number integer NOT NULL,
    account text NOT NULL,
    amount integer NOT NULL
);

CREATE SEQUENCE public.entry_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.entry_number_seq OWNED BY public.entry.number;

CREATE TABLE trysail.admin_actions (
    id bigint NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    actor text NOT NULL,
    reason text,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    ended_at timestamp with time zone,
    changed bigint,
    error text
);

ALTER TABLE trysail.admin_actions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.admin_actions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.barriers (
    key text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    result text,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT barriers_state_check CHECK ((state = ANY (ARRAY['open'::text, 'done'::text, 'undone'::text])))
);

CREATE TABLE trysail.broker_deliveries (
    id bigint NOT NULL,
    group_id integer NOT NULL,
    "position" bigint NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    delivered boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE trysail.broker_deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.broker_deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.broker_groups (
    id integer NOT NULL,
    stream text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    filled boolean DEFAULT false NOT NULL
);

ALTER TABLE trysail.broker_groups ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.broker_groups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.broker_messages (
    "position" bigint NOT NULL,
    stream text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    stored_at timestamp with time zone DEFAULT now() NOT NULL
);

ALTER TABLE trysail.broker_messages ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.broker_messages_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.broker_pruned (
    stream text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE trysail.consumer_groups (
    id integer NOT NULL,
    stream text NOT NULL,
    name text NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    reported_at timestamp with time zone,
    backlog bigint,
    delay_ms double precision
);

ALTER TABLE trysail.consumer_groups ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.consumer_groups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.cursors (
    group_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint DEFAULT 0 NOT NULL,
    event_id text,
    latest_ms double precision DEFAULT 0 NOT NULL,
    recent bytea DEFAULT '\x'::bytea NOT NULL,
    first bytea,
    fence_ms double precision,
    next_id text,
    head bigint DEFAULT 0 NOT NULL,
    state text,
    due_at timestamp with time zone,
    blocked_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    error text,
    turn text
)
WITH (fillfactor='80');

CREATE TABLE trysail.dead_letters (
    id bigint NOT NULL,
    group_id integer NOT NULL,
    cause text NOT NULL,
    reason text NOT NULL,
    key text COLLATE pg_catalog."C",
    sequence bigint,
    body text,
    digest text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

ALTER TABLE trysail.dead_letters ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.dead_letters_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.idempotency_keys (
    id text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL,
    token text NOT NULL,
    lease_until timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    status smallint,
    headers json,
    body bytea
);

CREATE TABLE trysail.key_nudges (
    group_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    head_id text
);

CREATE TABLE trysail.migration (
    feature text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE trysail.outbox (
    "position" bigint NOT NULL,
    stream text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    id uuid NOT NULL,
    previous_id uuid,
    type text NOT NULL,
    data text,
    traceparent text,
    tracestate text,
    published_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    queued_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    retry_at timestamp with time zone,
    refusal text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

CREATE TABLE trysail.outbox_announcements (
    after_ms bigint NOT NULL,
    sent_at timestamp with time zone NOT NULL,
    "position" bigint NOT NULL
);

CREATE TABLE trysail.outbox_heads (
    stream text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    id uuid NOT NULL,
    replaced_id uuid
)
WITH (fillfactor='80');

ALTER TABLE trysail.outbox ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.outbox_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.outbox_relay (
    singleton boolean DEFAULT true NOT NULL,
    owner uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT outbox_relay_singleton_check CHECK (singleton)
);

CREATE TABLE trysail.outbox_sent (
    "position" bigint NOT NULL,
    stream text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    id uuid NOT NULL,
    previous_id uuid,
    type text NOT NULL,
    data text,
    traceparent text,
    tracestate text,
    published_at timestamp with time zone NOT NULL,
    sent_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE trysail.parked_events (
    group_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    event_id text NOT NULL,
    previous_id text,
    time_ms double precision NOT NULL,
    body text NOT NULL,
    parked_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE trysail.plain_events (
    group_id integer NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE trysail.plain_keys (
    group_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE trysail.replica_name (
    name text NOT NULL
);

CREATE TABLE trysail.replica_rows (
    stream text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    value json NOT NULL
)
WITH (fillfactor='80');

CREATE TABLE trysail.saga_signals (
    saga_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    name text NOT NULL,
    key text,
    data text,
    sent_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE trysail.saga_steps (
    saga_id text NOT NULL COLLATE pg_catalog."C",
    slot integer NOT NULL,
    entry text NOT NULL
)
WITH (fillfactor='80');

CREATE TABLE trysail.sagas (
    id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    status text DEFAULT 'running'::text NOT NULL COLLATE pg_catalog."C",
    nonce uuid NOT NULL,
    input text,
    traceparent text,
    result text,
    cause text,
    problem text,
    committed boolean DEFAULT false NOT NULL,
    cancelled text,
    mail integer DEFAULT 0 NOT NULL,
    wake_at timestamp with time zone,
    token uuid,
    revision integer DEFAULT 0 NOT NULL,
    owner text,
    lease_until timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0.02');

ALTER TABLE trysail.sagas ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME trysail.sagas_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE trysail.two_phase_decision (
    id text NOT NULL,
    decision text NOT NULL,
    participants text[] NOT NULL,
    decided_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT two_phase_decision_decision_check CHECK ((decision = ANY (ARRAY['commit'::text, 'abort'::text])))
);

CREATE TABLE trysail.two_phase_log (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    singleton boolean DEFAULT true NOT NULL,
    CONSTRAINT two_phase_log_singleton_check CHECK (singleton)
);

ALTER TABLE ONLY public.effect ALTER COLUMN number SET DEFAULT nextval('public.effect_number_seq'::regclass);

ALTER TABLE ONLY public.entry ALTER COLUMN number SET DEFAULT nextval('public.entry_number_seq'::regclass);

INSERT INTO public.effect (number, saga, what) VALUES (1, 'interrupted', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (2, 'completed', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (3, 'sleeping', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (4, 'waiting', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (5, 'signalled', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (6, 'stuck', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (7, 'completed', 'charged');
INSERT INTO public.effect (number, saga, what) VALUES (8, 'compensating', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (9, 'between', 'reserved');
INSERT INTO public.effect (number, saga, what) VALUES (10, 'stuck', 'released');
INSERT INTO public.effect (number, saga, what) VALUES (11, 'compensating', 'released');

INSERT INTO public.entry (number, account, amount) VALUES (1, 'steady', 1);
INSERT INTO public.entry (number, account, amount) VALUES (2, 'steady', 2);
INSERT INTO public.entry (number, account, amount) VALUES (3, 'skipped', 2);
INSERT INTO public.entry (number, account, amount) VALUES (4, 'plain', 1);

INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('30f13429-88f3-4b29-8d7d-62dee88ad95e:reserve', 'done', '"reserved"', '2027-01-02 09:04:53.240502+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('a7dfce96-4b4f-4f61-8d54-f5de36a0a424:reserve', 'done', '"reserved"', '2027-01-02 09:04:53.391782+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('8ecc7fe1-30f0-44da-968d-1b798c02d09b:reserve', 'done', '"reserved"', '2027-01-02 09:04:53.390309+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('093eac7b-59ff-4e39-a2ed-697823193007:reserve', 'done', '"reserved"', '2027-01-02 09:04:53.42398+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('4a530f24-da16-4181-8323-f446d22ee192:reserve', 'done', '"reserved"', '2027-01-02 09:04:53.454981+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('c88ca593-628c-45b3-97e5-ef3c042fc7f7:reserve', 'done', '"reserved"', '2027-01-02 09:04:53.620162+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('274b849f-547c-4c30-b69b-a214371b70e7:reserve', 'undone', NULL, '2027-01-02 09:04:53.773154+00');
INSERT INTO trysail.barriers (key, state, result, updated_at) VALUES ('44dd18cc-59b6-488a-9881-26231afe1ba4:reserve', 'undone', NULL, '2027-01-02 09:04:53.782122+00');

INSERT INTO trysail.broker_deliveries (id, group_id, "position", due_at, delivered) OVERRIDING SYSTEM VALUE VALUES (21, 1, 11, '2020-01-01 00:00:00+00', false);
INSERT INTO trysail.broker_deliveries (id, group_id, "position", due_at, delivered) OVERRIDING SYSTEM VALUE VALUES (22, 2, 11, '2020-01-01 00:00:00+00', false);
INSERT INTO trysail.broker_deliveries (id, group_id, "position", due_at, delivered) OVERRIDING SYSTEM VALUE VALUES (23, 1, 12, '2020-01-01 00:00:00+00', false);
INSERT INTO trysail.broker_deliveries (id, group_id, "position", due_at, delivered) OVERRIDING SYSTEM VALUE VALUES (24, 2, 12, '2020-01-01 00:00:00+00', false);

INSERT INTO trysail.broker_groups (id, stream, name, filled) OVERRIDING SYSTEM VALUE VALUES (1, 'accounts', 'ledger', true);
INSERT INTO trysail.broker_groups (id, stream, name, filled) OVERRIDING SYSTEM VALUE VALUES (2, 'accounts', 'replica-b21e7e2a', true);

INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (1, 'accounts', '{"specversion":"1.0","id":"649a8565-5582-443c-aa6c-c79777225edd","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.672Z","trysail":"event/1","partitionkey":"parked","sequence":"0000000000000002","previousid":"b399ed92-1baf-4a83-bb71-ac913cca7e60","data":{"amount":2}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (2, 'accounts', '{"specversion":"1.0","id":"31bfcdad-e05d-4e51-b496-4bad828a0046","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.693Z","trysail":"event/1","partitionkey":"steady","sequence":"0000000000000001","data":{"amount":1}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (3, 'accounts', '{"specversion":"1.0","id":"b1393d7f-f5b6-48b8-8806-f4923a8505d3","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.694Z","trysail":"event/1","partitionkey":"steady","sequence":"0000000000000002","previousid":"31bfcdad-e05d-4e51-b496-4bad828a0046","data":{"amount":2}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (4, 'accounts', '{"specversion":"1.0","id":"b95f347b-6520-4552-9e6e-697f01e3d495","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.703Z","trysail":"event/1","partitionkey":"blocked","sequence":"0000000000000001","data":{"amount":1}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (5, 'accounts', '{"specversion":"1.0","id":"22b1e466-63ef-484e-96b6-d25f86652fab","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.703Z","trysail":"event/1","partitionkey":"blocked","sequence":"0000000000000002","previousid":"b95f347b-6520-4552-9e6e-697f01e3d495","data":{"amount":2}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (6, 'accounts', '{"specversion":"1.0","id":"e38acb79-48f3-483d-976f-9bc6a669bd49","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.711Z","trysail":"event/1","partitionkey":"skipped","sequence":"0000000000000001","data":{"amount":1}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (7, 'accounts', '{"specversion":"1.0","id":"64e5a4cb-2d66-4e05-8a38-2f5477f8b9d0","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.714Z","trysail":"event/1","partitionkey":"skipped","sequence":"0000000000000002","previousid":"e38acb79-48f3-483d-976f-9bc6a669bd49","data":{"amount":2}}', '2027-01-02 09:04:51.739431+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (8, 'accounts', '{"specversion":"1.0","id":"ee82ffe6-1691-4c2e-b787-dee562d3b114","source":"/trysail/accounts","type":"trysail.heads","trysail":"heads/1","data":[{"key":"parked","sequence":2,"id":"649a8565-5582-443c-aa6c-c79777225edd"},{"key":"steady","sequence":2,"id":"b1393d7f-f5b6-48b8-8806-f4923a8505d3"},{"key":"blocked","sequence":2,"id":"22b1e466-63ef-484e-96b6-d25f86652fab"},{"key":"skipped","sequence":2,"id":"64e5a4cb-2d66-4e05-8a38-2f5477f8b9d0"}]}', '2027-01-02 09:04:51.859261+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (9, 'accounts', '{"specversion":"1.0","id":"1","source":"/till","type":"deposited","subject":"plain","data":{"amount":1}}', '2027-01-02 09:04:51.957792+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (10, 'accounts', 'not an event', '2027-01-02 09:04:51.957792+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (11, 'accounts', '{"specversion":"1.0","id":"808af507-edff-469c-a62e-de0d41de1827","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:52.226Z","trysail":"event/1","partitionkey":"steady","sequence":"0000000000000003","previousid":"b1393d7f-f5b6-48b8-8806-f4923a8505d3","data":{"amount":3}}', '2027-01-02 09:04:52.263152+00');
INSERT INTO trysail.broker_messages ("position", stream, body, stored_at) OVERRIDING SYSTEM VALUE VALUES (12, 'accounts', '{"specversion":"1.0","id":"a7f5d5d8-23e2-4733-a9bf-e9e815facc67","source":"/trysail/accounts","type":"trysail.heads","trysail":"heads/1","data":[{"key":"steady","sequence":3,"id":"808af507-edff-469c-a62e-de0d41de1827"}]}', '2027-01-02 09:04:52.287072+00');

INSERT INTO trysail.consumer_groups (id, stream, name, paused, created_at, reported_at, backlog, delay_ms) OVERRIDING SYSTEM VALUE VALUES (1, 'accounts', 'ledger', false, '2027-01-02 09:04:51.425812+00', '2027-01-02 09:04:51.526978+00', 0, 0);
INSERT INTO trysail.consumer_groups (id, stream, name, paused, created_at, reported_at, backlog, delay_ms) OVERRIDING SYSTEM VALUE VALUES (2, 'accounts', 'replica-b21e7e2a', false, '2027-01-02 09:04:51.539304+00', '2027-01-02 09:04:51.59252+00', 0, 0);

INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (1, 'steady', 2, 'b1393d7f-f5b6-48b8-8806-f4923a8505d3', 1798880691694, '\x15199ea92d67bca5', '\x2d67bca5', NULL, NULL, 0, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (1, 'skipped', 2, '64e5a4cb-2d66-4e05-8a38-2f5477f8b9d0', 1798880691714, '\xc84c08df62a7c9bc', '\x62a7c9bc', NULL, NULL, 0, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (2, 'steady', 2, 'b1393d7f-f5b6-48b8-8806-f4923a8505d3', 1798880691694, '\x15199ea92d67bca5', '\x2d67bca5', NULL, NULL, 2, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (2, 'blocked', 2, '22b1e466-63ef-484e-96b6-d25f86652fab', 1798880691703, '\x2dc199ba1676f004', '\x1676f004', NULL, NULL, 2, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (2, 'skipped', 2, '64e5a4cb-2d66-4e05-8a38-2f5477f8b9d0', 1798880691714, '\xc84c08df62a7c9bc', '\x62a7c9bc', NULL, NULL, 2, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (2, 'urn:trysail:key:plain', 1, '1', 0, '\x340ca71c', '\x340ca71c', NULL, NULL, 1, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (1, 'urn:trysail:key:plain', 1, '1', 0, '\x340ca71c', '\x340ca71c', NULL, NULL, 1, NULL, NULL, NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (1, 'parked', 0, NULL, 0, '\x', NULL, NULL, NULL, 2, 'gap', '2020-01-01 00:00:00+00', NULL, 0, 0, NULL, NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (1, 'blocked', 0, NULL, 0, '\x', NULL, NULL, NULL, 2, 'retrying', '2020-01-01 00:00:00+00', '2027-01-02 09:04:51.907703+00', 1, 0, 'The account is frozen.', NULL);
INSERT INTO trysail.cursors (group_id, key, sequence, event_id, latest_ms, recent, first, fence_ms, next_id, head, state, due_at, blocked_at, attempts, crashes, error, turn) VALUES (2, 'parked', 0, NULL, 0, '\x', NULL, NULL, NULL, 2, 'gap', '2020-01-01 00:00:00+00', NULL, 0, 0, NULL, NULL);

INSERT INTO trysail.dead_letters (id, group_id, cause, reason, key, sequence, body, digest, created_at) OVERRIDING SYSTEM VALUE VALUES (1, 1, 'skipped', 'It needs a second look.', 'skipped', 1, '{"specversion":"1.0","id":"e38acb79-48f3-483d-976f-9bc6a669bd49","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.711Z","trysail":"event/1","partitionkey":"skipped","sequence":"0000000000000001","data":{"amount":1}}', NULL, '2027-01-02 09:04:51.836525+00');
INSERT INTO trysail.dead_letters (id, group_id, cause, reason, key, sequence, body, digest, created_at) OVERRIDING SYSTEM VALUE VALUES (2, 2, 'malformed', 'The message cannot be read: it is not JSON.', NULL, NULL, 'not an event', 'Pj3pk7LbLEn7_esQss2eCyQLegw_ISyAtrQoA2Mo_7M', '2027-01-02 09:04:52.009387+00');
INSERT INTO trysail.dead_letters (id, group_id, cause, reason, key, sequence, body, digest, created_at) OVERRIDING SYSTEM VALUE VALUES (3, 1, 'malformed', 'The message cannot be read: it is not JSON.', NULL, NULL, 'not an event', 'Pj3pk7LbLEn7_esQss2eCyQLegw_ISyAtrQoA2Mo_7M', '2027-01-02 09:04:52.016284+00');

INSERT INTO trysail.idempotency_keys (id, fingerprint, token, lease_until, expires_at, status, headers, body) VALUES ('K9gGyX8OAK8aH8Myj6djqSaXI8jbj6xPk69x2xhtbpA:answered', 'DLgpFFv-KZPk2l_4uZL6l-5Ci90UxWUSYkMqx6moYZ0', 'Z1hPza4sPEOfKJGe0', '2020-01-01 00:00:00+00', '2126-12-09 09:04:52.572144+00', 201, '{"content-type":"application/json; charset=utf-8","etag":"W/\"1a-AYcgfdHwPSFTyOBKgzqvKNA4kaU\""}', '\x7b2272656365697074223a22616e73776572656420e29c93227d');
INSERT INTO trysail.idempotency_keys (id, fingerprint, token, lease_until, expires_at, status, headers, body) VALUES ('K9gGyX8OAK8aH8Myj6djqSaXI8jbj6xPk69x2xhtbpA:doubtful', 'DLgpFFv-KZPk2l_4uZL6l-5Ci90UxWUSYkMqx6moYZ0', 'Z1hPza4sPEOfKJGe1', '2020-01-01 00:00:00+00', '2126-12-09 09:04:52.677709+00', NULL, NULL, NULL);

INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('outbox', 1, '2027-01-02 09:04:49.935446+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('broker', 1, '2027-01-02 09:04:50.153607+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('consumer', 1, '2027-01-02 09:04:50.320896+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('replica', 1, '2027-01-02 09:04:50.642071+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('sagas', 1, '2027-01-02 09:04:50.690618+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('barrier', 1, '2027-01-02 09:04:50.845786+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('idempotency', 1, '2027-01-02 09:04:50.928281+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('two-phase', 1, '2027-01-02 09:04:51.013273+00');
INSERT INTO trysail.migration (feature, version, applied_at) VALUES ('admin', 1, '2027-01-02 09:04:51.295052+00');

INSERT INTO trysail.outbox ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, queued_at, retry_at, refusal) OVERRIDING SYSTEM VALUE VALUES (14, 'accounts', 'steady', 5, 'c64c764a-7d44-4c6c-8ff2-3c09a9f626ba', '692f260b-d8e4-42ee-8a10-987d1a5d8f5d', 'deposited', '{"amount":5}', NULL, NULL, '2027-01-02 09:04:52.426126+00', '2027-01-02 09:04:52.426126+00', NULL, NULL);

INSERT INTO trysail.outbox_announcements (after_ms, sent_at, "position") VALUES (10, '2027-01-02 09:04:52.391187+00', 10);

INSERT INTO trysail.outbox_heads (stream, key, sequence, id, replaced_id) VALUES ('accounts', 'parked', 2, '649a8565-5582-443c-aa6c-c79777225edd', 'b399ed92-1baf-4a83-bb71-ac913cca7e60');
INSERT INTO trysail.outbox_heads (stream, key, sequence, id, replaced_id) VALUES ('accounts', 'blocked', 2, '22b1e466-63ef-484e-96b6-d25f86652fab', 'b95f347b-6520-4552-9e6e-697f01e3d495');
INSERT INTO trysail.outbox_heads (stream, key, sequence, id, replaced_id) VALUES ('accounts', 'skipped', 2, '64e5a4cb-2d66-4e05-8a38-2f5477f8b9d0', 'e38acb79-48f3-483d-976f-9bc6a669bd49');
INSERT INTO trysail.outbox_heads (stream, key, sequence, id, replaced_id) VALUES ('accounts', 'steady', 5, 'c64c764a-7d44-4c6c-8ff2-3c09a9f626ba', '692f260b-d8e4-42ee-8a10-987d1a5d8f5d');

INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (1, 'accounts', 'parked', 1, 'b399ed92-1baf-4a83-bb71-ac913cca7e60', NULL, 'deposited', '{"amount":1}', NULL, NULL, '2027-01-02 09:04:51.592336+00', '2027-01-02 09:04:51.622549+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (2, 'accounts', 'parked', 2, '649a8565-5582-443c-aa6c-c79777225edd', 'b399ed92-1baf-4a83-bb71-ac913cca7e60', 'deposited', '{"amount":2}', NULL, NULL, '2027-01-02 09:04:51.672494+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (3, 'accounts', 'steady', 1, '31bfcdad-e05d-4e51-b496-4bad828a0046', NULL, 'deposited', '{"amount":1}', NULL, NULL, '2027-01-02 09:04:51.693696+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (4, 'accounts', 'steady', 2, 'b1393d7f-f5b6-48b8-8806-f4923a8505d3', '31bfcdad-e05d-4e51-b496-4bad828a0046', 'deposited', '{"amount":2}', NULL, NULL, '2027-01-02 09:04:51.694211+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (5, 'accounts', 'blocked', 1, 'b95f347b-6520-4552-9e6e-697f01e3d495', NULL, 'deposited', '{"amount":1}', NULL, NULL, '2027-01-02 09:04:51.703051+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (6, 'accounts', 'blocked', 2, '22b1e466-63ef-484e-96b6-d25f86652fab', 'b95f347b-6520-4552-9e6e-697f01e3d495', 'deposited', '{"amount":2}', NULL, NULL, '2027-01-02 09:04:51.703645+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (7, 'accounts', 'skipped', 1, 'e38acb79-48f3-483d-976f-9bc6a669bd49', NULL, 'deposited', '{"amount":1}', NULL, NULL, '2027-01-02 09:04:51.711979+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (8, 'accounts', 'skipped', 2, '64e5a4cb-2d66-4e05-8a38-2f5477f8b9d0', 'e38acb79-48f3-483d-976f-9bc6a669bd49', 'deposited', '{"amount":2}', NULL, NULL, '2027-01-02 09:04:51.714972+00', '2027-01-02 09:04:51.752324+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (9, 'accounts', 'steady', 3, '808af507-edff-469c-a62e-de0d41de1827', 'b1393d7f-f5b6-48b8-8806-f4923a8505d3', 'deposited', '{"amount":3}', NULL, NULL, '2027-01-02 09:04:52.22603+00', '2027-01-02 09:04:52.26644+00');
INSERT INTO trysail.outbox_sent ("position", stream, key, sequence, id, previous_id, type, data, traceparent, tracestate, published_at, sent_at) VALUES (10, 'accounts', 'steady', 4, '692f260b-d8e4-42ee-8a10-987d1a5d8f5d', '808af507-edff-469c-a62e-de0d41de1827', 'deposited', '{"amount":4}', NULL, NULL, '2027-01-02 09:04:52.321066+00', '2027-01-02 09:04:52.391187+00');

INSERT INTO trysail.parked_events (group_id, key, sequence, event_id, previous_id, time_ms, body, parked_at) VALUES (1, 'parked', 2, '649a8565-5582-443c-aa6c-c79777225edd', 'b399ed92-1baf-4a83-bb71-ac913cca7e60', 1798880691672, '{"specversion":"1.0","id":"649a8565-5582-443c-aa6c-c79777225edd","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.672Z","trysail":"event/1","partitionkey":"parked","sequence":"0000000000000002","previousid":"b399ed92-1baf-4a83-bb71-ac913cca7e60","data":{"amount":2}}', '2027-01-02 09:04:51.848396+00');
INSERT INTO trysail.parked_events (group_id, key, sequence, event_id, previous_id, time_ms, body, parked_at) VALUES (1, 'blocked', 1, 'b95f347b-6520-4552-9e6e-697f01e3d495', NULL, 1798880691703, '{"specversion":"1.0","id":"b95f347b-6520-4552-9e6e-697f01e3d495","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.703Z","trysail":"event/1","partitionkey":"blocked","sequence":"0000000000000001","data":{"amount":1}}', '2027-01-02 09:04:51.907481+00');
INSERT INTO trysail.parked_events (group_id, key, sequence, event_id, previous_id, time_ms, body, parked_at) VALUES (1, 'blocked', 2, '22b1e466-63ef-484e-96b6-d25f86652fab', 'b95f347b-6520-4552-9e6e-697f01e3d495', 1798880691703, '{"specversion":"1.0","id":"22b1e466-63ef-484e-96b6-d25f86652fab","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.703Z","trysail":"event/1","partitionkey":"blocked","sequence":"0000000000000002","previousid":"b95f347b-6520-4552-9e6e-697f01e3d495","data":{"amount":2}}', '2027-01-02 09:04:51.907481+00');
INSERT INTO trysail.parked_events (group_id, key, sequence, event_id, previous_id, time_ms, body, parked_at) VALUES (2, 'parked', 2, '649a8565-5582-443c-aa6c-c79777225edd', 'b399ed92-1baf-4a83-bb71-ac913cca7e60', 1798880691672, '{"specversion":"1.0","id":"649a8565-5582-443c-aa6c-c79777225edd","source":"/trysail/accounts","type":"deposited","time":"2027-01-02T09:04:51.672Z","trysail":"event/1","partitionkey":"parked","sequence":"0000000000000002","previousid":"b399ed92-1baf-4a83-bb71-ac913cca7e60","data":{"amount":2}}', '2027-01-02 09:04:51.954184+00');

INSERT INTO trysail.plain_events (group_id, digest, created_at) VALUES (2, 'XQotylpZslOBcNMi7hJ8LmY0KMn9OdP0iloPklG4Fhk', '2027-01-02 09:04:52.025366+00');
INSERT INTO trysail.plain_events (group_id, digest, created_at) VALUES (1, 'XQotylpZslOBcNMi7hJ8LmY0KMn9OdP0iloPklG4Fhk', '2027-01-02 09:04:52.033619+00');

INSERT INTO trysail.plain_keys (group_id, key, sequence, used_at) VALUES (2, 'urn:trysail:key:plain', 1, '2027-01-02 09:04:52.025366+00');
INSERT INTO trysail.plain_keys (group_id, key, sequence, used_at) VALUES (1, 'urn:trysail:key:plain', 1, '2027-01-02 09:04:52.033619+00');

INSERT INTO trysail.replica_name (name) VALUES ('replica-b21e7e2a');

INSERT INTO trysail.replica_rows (stream, name, key, value) VALUES ('accounts', 'replica-b21e7e2a', 'steady', '3');
INSERT INTO trysail.replica_rows (stream, name, key, value) VALUES ('accounts', 'replica-b21e7e2a', 'blocked', '3');
INSERT INTO trysail.replica_rows (stream, name, key, value) VALUES ('accounts', 'replica-b21e7e2a', 'skipped', '3');
INSERT INTO trysail.replica_rows (stream, name, key, value) VALUES ('accounts', 'replica-b21e7e2a', 'plain', '1');

INSERT INTO trysail.saga_signals (saga_id, number, name, key, data, sent_at) VALUES ('signalled', 1, 'approved', NULL, '"the owner"', '2027-01-02 09:04:53.891784+00');

INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('interrupted', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693198,"state":"running","attempts":1,"undoable":true,"retryUntil":4952480693206}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('completed', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693336,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693336,"result":"\"reserved\"","endedAt":1798880693495,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('sleeping', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693360,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693360,"result":"\"reserved\"","endedAt":1798880693496,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('sleeping', 1, '{"slot":1,"kind":"sleep","name":"cool off","startedAt":1798880693496,"state":"waiting","attempts":0,"wakeAt":1798884293496}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('waiting', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693389,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693389,"result":"\"reserved\"","endedAt":1798880693528,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('waiting', 1, '{"slot":1,"kind":"signal","name":"approved","startedAt":1798880693528,"state":"waiting","attempts":0}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('stuck', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693454,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693455,"result":"\"reserved\"","endedAt":1798880693646,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('signalled', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693423,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693424,"result":"\"reserved\"","endedAt":1798880693620,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('signalled', 1, '{"slot":1,"kind":"signal","name":"approved","startedAt":1798880693620,"state":"waiting","attempts":0}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('completed', 1, '{"slot":1,"kind":"transaction","name":"charge","startedAt":1798880693496,"state":"done","attempts":1,"retryUntil":4952480693496,"result":"\"charged\"","endedAt":1798880693646,"turn":2}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('compensating', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693495,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693495,"result":"\"reserved\"","endedAt":1798880693713,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('stuck', 1, '{"slot":1,"kind":"transaction","name":"charge","startedAt":1798880693646,"state":"failed","attempts":1,"retryUntil":4952480693646,"outcome":"refused","error":{"name":"Refusal","message":"The card was declined.","code":"REFUSED","step":"charge"},"endedAt":1798880693733,"turn":2}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('compensating', 1, '{"slot":1,"kind":"transaction","name":"charge","startedAt":1798880693713,"state":"failed","attempts":1,"retryUntil":4952480693713,"outcome":"refused","error":{"name":"Refusal","message":"The card was declined.","code":"REFUSED","step":"charge"},"endedAt":1798880693770,"turn":2}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('stuck', 2, '{"slot":2,"kind":"undo","name":"reserve","startedAt":1798880693734,"state":"stuck","attempts":1,"retryUntil":4952480693734,"outcome":"refused","error":{"name":"Refusal","message":"No such hold.","code":"REFUSED","step":"reserve"},"endedAt":1798880693801}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('compensating', 2, '{"slot":2,"kind":"undo","name":"reserve","startedAt":1798880693770,"state":"waiting","attempts":1,"wakeAt":1798884293807,"retryUntil":4952480693770,"outcome":"unknown","error":{"name":"Error","message":"The reply was lost.","step":"reserve"}}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('between', 0, '{"slot":0,"kind":"step","name":"reserve","startedAt":1798880693571,"state":"done","attempts":1,"undoable":true,"retryUntil":4952480693572,"result":"\"reserved\"","endedAt":1798880693845,"turn":1}');
INSERT INTO trysail.saga_steps (saga_id, slot, entry) VALUES ('between', 1, '{"slot":1,"kind":"transaction","name":"charge","startedAt":1798880693849,"state":"waiting","attempts":0}');

INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('interrupted', 1, 'order', 1, 'running', '30f13429-88f3-4b29-8d7d-62dee88ad95e', '"interrupted"', NULL, NULL, NULL, NULL, false, NULL, 0, '2027-01-02 09:04:53.128+00', '25c79731-4ab0-4e58-bfad-f723d351557d', 1, 'vm:30400', '2020-01-01 00:00:00+00', '2027-01-02 09:04:53.128+00', '2027-01-02 09:04:53.211666+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('sleeping', 3, 'order', 1, 'waiting', '8ecc7fe1-30f0-44da-968d-1b798c02d09b', '"sleeping"', NULL, NULL, NULL, NULL, false, NULL, 0, '2027-01-02 10:04:53.496+00', '8ecc7fe1-30f0-44da-968d-1b798c02d09b', 2, 'vm:30400', NULL, '2027-01-02 09:04:53.336+00', '2027-01-02 09:04:53.497164+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('waiting', 4, 'order', 1, 'waiting', '093eac7b-59ff-4e39-a2ed-697823193007', '"waiting"', NULL, NULL, NULL, NULL, false, NULL, 0, NULL, '093eac7b-59ff-4e39-a2ed-697823193007', 2, 'vm:30400', NULL, '2027-01-02 09:04:53.36+00', '2027-01-02 09:04:53.530853+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('completed', 2, 'order', 1, 'completed', 'a7dfce96-4b4f-4f61-8d54-f5de36a0a424', '"completed"', NULL, '{"hold":"reserved","approver":"nobody"}', NULL, NULL, false, NULL, 0, NULL, 'a7dfce96-4b4f-4f61-8d54-f5de36a0a424', 3, 'vm:30400', NULL, '2027-01-02 09:04:53.318+00', '2027-01-02 09:04:53.714602+00', '2027-01-02 09:04:53.691+00');
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('stuck', 6, 'order', 1, 'stuck', '274b849f-547c-4c30-b69b-a214371b70e7', '"stuck"', NULL, NULL, '{"name":"Refusal","message":"The card was declined.","code":"REFUSED","step":"charge"}', '{"name":"Refusal","message":"No such hold.","code":"REFUSED","step":"reserve"}', false, NULL, 0, NULL, '274b849f-547c-4c30-b69b-a214371b70e7', 4, 'vm:30400', NULL, '2027-01-02 09:04:53.424+00', '2027-01-02 09:04:53.805299+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('compensating', 7, 'order', 1, 'compensating', '44dd18cc-59b6-488a-9881-26231afe1ba4', '"compensating"', NULL, NULL, '{"name":"Refusal","message":"The card was declined.","code":"REFUSED","step":"charge"}', NULL, false, NULL, 0, '2027-01-02 10:04:53.807+00', '44dd18cc-59b6-488a-9881-26231afe1ba4', 4, 'vm:30400', NULL, '2027-01-02 09:04:53.455+00', '2027-01-02 09:04:53.809212+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('between', 8, 'order', 1, 'running', 'c88ca593-628c-45b3-97e5-ef3c042fc7f7', '"between"', NULL, NULL, NULL, NULL, false, NULL, 0, '2027-01-02 09:04:53.849+00', 'c88ca593-628c-45b3-97e5-ef3c042fc7f7', 2, 'vm:30400', NULL, '2027-01-02 09:04:53.495+00', '2027-01-02 09:04:53.854193+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('signalled', 5, 'order', 1, 'waiting', '4a530f24-da16-4181-8323-f446d22ee192', '"signalled"', NULL, NULL, NULL, NULL, false, NULL, 1, '2027-01-02 09:04:53.389+00', '4a530f24-da16-4181-8323-f446d22ee192', 2, 'vm:30400', NULL, '2027-01-02 09:04:53.389+00', '2027-01-02 09:04:53.891784+00', NULL);
INSERT INTO trysail.sagas (id, number, name, version, status, nonce, input, traceparent, result, cause, problem, committed, cancelled, mail, wake_at, token, revision, owner, lease_until, created_at, updated_at, finished_at) OVERRIDING SYSTEM VALUE VALUES ('unstarted', 9, 'order', 1, 'running', 'd2004702-328b-439a-8f0f-af7f5dc6d170', '"unstarted"', NULL, NULL, NULL, NULL, false, NULL, 0, '2027-01-02 09:04:53.866+00', NULL, 0, NULL, NULL, '2027-01-02 09:04:53.866+00', '2027-01-02 09:04:53.867446+00', NULL);

INSERT INTO trysail.two_phase_log (id, singleton) VALUES ('ce5c012d-23f3-436c-9c13-42cea8eaf810', true);

SELECT pg_catalog.setval('public.effect_number_seq', 11, true);

SELECT pg_catalog.setval('public.entry_number_seq', 4, true);

SELECT pg_catalog.setval('trysail.admin_actions_id_seq', 1, false);

SELECT pg_catalog.setval('trysail.broker_deliveries_id_seq', 24, true);

SELECT pg_catalog.setval('trysail.broker_groups_id_seq', 2, true);

SELECT pg_catalog.setval('trysail.broker_messages_position_seq', 12, true);

SELECT pg_catalog.setval('trysail.consumer_groups_id_seq', 2, true);

SELECT pg_catalog.setval('trysail.dead_letters_id_seq', 3, true);

SELECT pg_catalog.setval('trysail.outbox_position_seq', 14, true);

SELECT pg_catalog.setval('trysail.sagas_number_seq', 9, true);

ALTER TABLE ONLY public.effect
    ADD CONSTRAINT effect_pkey PRIMARY KEY (number);

ALTER TABLE ONLY public.entry
    ADD CONSTRAINT entry_pkey PRIMARY KEY (number);

ALTER TABLE ONLY trysail.admin_actions
    ADD CONSTRAINT admin_actions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY trysail.barriers
    ADD CONSTRAINT barriers_pkey PRIMARY KEY (key);

ALTER TABLE ONLY trysail.broker_deliveries
    ADD CONSTRAINT broker_deliveries_pkey PRIMARY KEY (id);

ALTER TABLE ONLY trysail.broker_deliveries
    ADD CONSTRAINT broker_deliveries_position_group_id_key UNIQUE ("position", group_id);

ALTER TABLE ONLY trysail.broker_groups
    ADD CONSTRAINT broker_groups_id_key UNIQUE (id);

ALTER TABLE ONLY trysail.broker_groups
    ADD CONSTRAINT broker_groups_pkey PRIMARY KEY (stream, name);

ALTER TABLE ONLY trysail.broker_messages
    ADD CONSTRAINT broker_messages_pkey PRIMARY KEY ("position");

ALTER TABLE ONLY trysail.broker_pruned
    ADD CONSTRAINT broker_pruned_pkey PRIMARY KEY (stream);

ALTER TABLE ONLY trysail.consumer_groups
    ADD CONSTRAINT consumer_groups_pkey PRIMARY KEY (id);

ALTER TABLE ONLY trysail.consumer_groups
    ADD CONSTRAINT consumer_groups_stream_name_key UNIQUE (stream, name);

ALTER TABLE ONLY trysail.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (group_id, key);

ALTER TABLE ONLY trysail.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (group_id, id);

ALTER TABLE ONLY trysail.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (id);

ALTER TABLE ONLY trysail.migration
    ADD CONSTRAINT migration_pkey PRIMARY KEY (feature, version);

ALTER TABLE ONLY trysail.outbox_announcements
    ADD CONSTRAINT outbox_announcements_pkey PRIMARY KEY (after_ms);

ALTER TABLE ONLY trysail.outbox_heads
    ADD CONSTRAINT outbox_heads_pkey PRIMARY KEY (stream, key);

ALTER TABLE ONLY trysail.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY ("position");

ALTER TABLE ONLY trysail.outbox_relay
    ADD CONSTRAINT outbox_relay_pkey PRIMARY KEY (singleton);

ALTER TABLE ONLY trysail.outbox_sent
    ADD CONSTRAINT outbox_sent_pkey PRIMARY KEY (stream, key, sequence);

ALTER TABLE ONLY trysail.parked_events
    ADD CONSTRAINT parked_events_pkey PRIMARY KEY (group_id, key, sequence, event_id);

ALTER TABLE ONLY trysail.plain_events
    ADD CONSTRAINT plain_events_pkey PRIMARY KEY (group_id, digest);

ALTER TABLE ONLY trysail.plain_keys
    ADD CONSTRAINT plain_keys_pkey PRIMARY KEY (group_id, key);

ALTER TABLE ONLY trysail.replica_name
    ADD CONSTRAINT replica_name_pkey PRIMARY KEY (name);

ALTER TABLE ONLY trysail.replica_rows
    ADD CONSTRAINT replica_rows_pkey PRIMARY KEY (stream, name, key);

ALTER TABLE ONLY trysail.saga_signals
    ADD CONSTRAINT saga_signals_pkey PRIMARY KEY (saga_id, number);

ALTER TABLE ONLY trysail.saga_signals
    ADD CONSTRAINT saga_signals_saga_id_key_key UNIQUE (saga_id, key);

ALTER TABLE ONLY trysail.saga_steps
    ADD CONSTRAINT saga_steps_pkey PRIMARY KEY (saga_id, slot);

ALTER TABLE ONLY trysail.sagas
    ADD CONSTRAINT sagas_pkey PRIMARY KEY (id);

ALTER TABLE ONLY trysail.two_phase_decision
    ADD CONSTRAINT two_phase_decision_pkey PRIMARY KEY (id);

ALTER TABLE ONLY trysail.two_phase_log
    ADD CONSTRAINT two_phase_log_pkey PRIMARY KEY (singleton);

CREATE INDEX barriers_updated ON trysail.barriers USING btree (updated_at);

CREATE INDEX broker_deliveries_due ON trysail.broker_deliveries USING btree (group_id, due_at, "position");

CREATE INDEX broker_messages_by_age ON trysail.broker_messages USING btree (stored_at);

CREATE INDEX cursors_blocked ON trysail.cursors USING btree (group_id, key) WHERE (blocked_at IS NOT NULL);

CREATE INDEX cursors_due ON trysail.cursors USING btree (group_id, due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX dead_letters_age ON trysail.dead_letters USING btree (group_id, created_at);

CREATE UNIQUE INDEX dead_letters_digest ON trysail.dead_letters USING btree (group_id, digest) WHERE (digest IS NOT NULL);

CREATE INDEX dead_letters_key ON trysail.dead_letters USING btree (group_id, key, id);

CREATE INDEX idempotency_keys_expiry ON trysail.idempotency_keys USING btree (expires_at);

CREATE INDEX key_nudges_key ON trysail.key_nudges USING btree (group_id, key);

CREATE INDEX outbox_sent_in_order ON trysail.outbox_sent USING btree (sent_at, "position");

CREATE INDEX plain_events_age ON trysail.plain_events USING btree (group_id, created_at);

CREATE INDEX plain_keys_age ON trysail.plain_keys USING btree (group_id, used_at);

CREATE INDEX sagas_due ON trysail.sagas USING btree (name, version, wake_at) WHERE (wake_at IS NOT NULL);

CREATE INDEX sagas_finished ON trysail.sagas USING btree (finished_at) WHERE (finished_at IS NOT NULL);

CREATE INDEX sagas_listed ON trysail.sagas USING btree (name, status, number) INCLUDE (version);

CREATE INDEX two_phase_decision_expiry ON trysail.two_phase_decision USING btree (decided_at) WHERE (decision = 'commit'::text);
