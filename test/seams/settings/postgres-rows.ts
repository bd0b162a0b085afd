import pg from 'pg';

import { migrationSql } from 'trysail/database';
import { schemasOf } from '../../../src/admin/features.js';
import { replaceParsers } from '../../database/helpers.js';
import { queryOnce } from '../../support/postgres.js';
import { throughPooler } from '../../support/use-postgres.js';

/** One way in which a server, a role or a pool may be set up. */
export interface Row {
  /** What follows the name in `create database`. */
  create?: string;
  /** The database's settings. */
  settings?: Record<string, string>;
  /** Sets more up as the superuser, and may return another URL to use. */
  prepare?(url: string): Promise<string | void> | string | void;
  /** Options for a pool of the user's own. Default: Trysail makes the pool. */
  pool?: pg.PoolConfig & { binary?: boolean };
  /** Why Trysail must refuse to start. Default: it works. */
  refused?: RegExp;
}

const sql = (text: string) => (url: string) => queryOnce(url, text).then(() => url);
const set = (name: string, value: string, rest?: Row): [string, Row] => [
  `${name} = ${value}`,
  { settings: { [name]: value }, ...rest },
];
const encoded = (encoding: string): [string, Row] => [
  `encoding ${encoding}`,
  {
    create: `template template0 encoding '${encoding}'`,
    refused: new RegExp(`needs a UTF8 database.*${encoding}`),
  },
];

const spoilt = (text: unknown) => ({ spoilt: text });
const isText = (type: number) => type === pg.types.builtins.TEXT;

async function asRole(url: string, grants: (role: string) => string): Promise<string> {
  const login = new URL(url);
  login.username = `role_${login.pathname.slice(1)}`;
  const role = login.username;
  await queryOnce(
    url,
    `create role ${role} login; grant all on effect, effect_id_seq to ${role}; ${grants(role)}`,
  );
  return login.href;
}

export const ROWS: [string, Row][] = [
  ['the defaults', {}],
  set('default_transaction_isolation', 'repeatable read'),
  set('default_transaction_isolation', 'serializable'),
  set('default_transaction_read_only', 'on', { refused: /read-only/ }),
  [
    'a publication for all tables',
    { prepare: sql('create publication everything for all tables') },
  ],
  set('search_path', 'nowhere'),
  set('TimeZone', 'Asia/Kolkata'),
  set('TimeZone', 'America/St_Johns'),
  ['DateStyle = SQL, DMY', { settings: { DateStyle: 'SQL, DMY', TimeZone: 'Asia/Kolkata' } }],
  [
    "DateStyle = German, on the user's pool",
    { settings: { DateStyle: 'German' }, pool: {}, refused: /DateStyle.*German/ },
  ],
  set('array_nulls', 'off'),
  [
    "array_nulls = off, on the user's pool",
    { settings: { array_nulls: 'off' }, pool: {}, refused: /array_nulls/ },
  ],
  set('IntervalStyle', 'iso_8601'),
  set('bytea_output', 'escape'),
  set('extra_float_digits', '0'),
  set('extra_float_digits', '-10', { refused: /extra_float_digits/ }),
  set('standard_conforming_strings', 'off'),
  set('synchronous_commit', 'off'),
  set('statement_timeout', '5s'),
  set('lock_timeout', '2s'),
  set('idle_in_transaction_session_timeout', '5s'),
  set('idle_session_timeout', '1s'),
  set('plan_cache_mode', 'force_generic_plan'),
  set('row_security', 'off'),
  set('client_encoding', 'LATIN1'),
  encoded('LATIN1'),
  encoded('WIN1252'),
  encoded('SQL_ASCII'),
  ['an ICU collation', { create: `template template0 locale_provider icu icu_locale 'sv-SE'` }],
  ['a role without CREATE', { prepare: (url) => asRole(url, () => ''), refused: /migrationSql/ }],
  [
    'a role without CREATE, and tables made for it',
    {
      prepare: (url) =>
        asRole(
          url,
          (role) => `${schemasOf()
            .map((schema) => migrationSql(schema))
            .join('')}
            grant usage on schema trysail to ${role};
            grant usage on all sequences in schema trysail to ${role};
            grant select, insert, update, delete on all tables in schema trysail to ${role}`,
        ),
    },
  ],
  ["pg's parsers replaced", { prepare: () => replaceParsers(spoilt) }],
  ["pg's parsers leaving text", { prepare: () => replaceParsers(String) }],
  [
    "a pool's own parsers",
    {
      pool: {
        types: { getTypeParser: ((type: number) => (isText(type) ? String : spoilt)) as never },
      },
    },
  ],
  ['a pool with binary results', { pool: { binary: true } }],
  ['a pool of one', { pool: { max: 1 } }],
  ['a pipelined pool of two', { pool: { max: 2, pipeline: true } }],
  ['a pool with a query_timeout', { pool: { query_timeout: 20_000 } }],
  ['a pool that drops idle clients at once', { pool: { idleTimeoutMillis: 1 } }],
  ['a pool that uses a client three times', { pool: { maxUses: 3, pipeline: true } }],
  [
    'a pool with options',
    { pool: { options: '-c search_path= -c default_transaction_isolation=serializable' } },
  ],
  [
    'a pool that sets client_encoding',
    {
      pool: { onConnect: (client) => void client.query(`set client_encoding = 'LATIN1'`) },
      refused: /client_encoding.*LATIN1/,
    },
  ],
  ['TLS', { prepare: (url) => `${url}?sslmode=no-verify` }],
];

export const POOLED_ROWS: [string, Row][] = [
  ['the defaults', { prepare: throughPooler }],
  [
    'serializable, unsynced and German',
    {
      settings: {
        default_transaction_isolation: 'serializable',
        synchronous_commit: 'off',
        DateStyle: 'German',
      },
      prepare: throughPooler,
    },
  ],
];
