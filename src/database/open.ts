import type { Pool } from 'pg';
import type { Duration } from '../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../core/environment.js';
import { UsageError } from '../core/errors.js';
import {
  flag,
  integer,
  oneOf,
  optional,
  positiveDuration,
  readOptions,
  text,
  withDefault,
} from '../core/options.js';
import { show } from '../core/show.js';
import { createDatabase } from './database.js';
import { embeddedDriver } from './embedded/driver.js';
import { loadPg } from './pg.js';
import type { Driver } from './pools.js';
import { endPool, ownPoolOptions } from './server.js';
import { checkServer } from './server-settings.js';
import type { Database } from './types.js';

/** A `Pool` of the `pg` package. */
export interface PgPool {
  connect(): Promise<unknown>;
  readonly totalCount: number;
}

export interface DatabaseOptions extends EnvironmentOptions {
  /** `'auto'` creates and upgrades Trysail's tables as they are needed; `'verify'` only checks them. Default: `'auto'`. */
  migrate?: 'auto' | 'verify' | undefined;
  /** The size of the pool made for a URL. Default: 10. */
  maxConnections?: number | undefined;
  /** Whether a `statement` is prepared. Default: yes, unless a pooler is found in the way. */
  prepare?: boolean | undefined;
  /** How long the server may take to accept a connection, or to show that it is alive. Default: `'10s'`. */
  connectTimeout?: Duration | undefined;
  /** Callers waiting for a connection fail if none comes free for so long. Default: `'30s'`. */
  acquireTimeout?: Duration | undefined;
  /** How long `close` waits for queries and transactions, before it cuts them off. Default: `'10s'`. */
  closeTimeout?: Duration | undefined;
}

/** The embedded engine, on a directory or in memory. */
export type EmbeddedSource = ({ directory: string } | { memory: true }) & DatabaseOptions;

const rules = {
  migrate: withDefault(oneOf('auto', 'verify'), 'auto'),
  prepare: optional(flag),
  connectTimeout: withDefault(positiveDuration, '10s'),
  acquireTimeout: withDefault(positiveDuration, '30s'),
  closeTimeout: withDefault(positiveDuration, '10s'),
  ...environmentRules,
};
const serverRules = { maxConnections: optional(integer(1)), ...rules };
const embeddedRules = { directory: optional(text), memory: optional(flag), ...rules };

const SOURCES = 'a postgres:// URL, a pg Pool, { directory } or { memory: true }';

/**
 * Connects to PostgreSQL by URL or through your own `pg` Pool, or starts the embedded engine. An
 * undefined source throws, so that a missing variable never means a database that forgets.
 */
export async function openDatabase(
  source: string | URL | PgPool | EmbeddedSource | undefined,
  options?: DatabaseOptions,
): Promise<Database> {
  if (typeof source === 'string' || source instanceof URL || isPool(source)) {
    return openServer(source, options);
  }
  if (typeof source !== 'object' || source === null || 'query' in source) {
    throw new UsageError(`openDatabase takes ${SOURCES}, not ${show(source)}.`);
  }
  const settings = readOptions('openDatabase', { ...source, ...options }, embeddedRules);
  if ((settings.directory === undefined) !== (settings.memory === true)) {
    throw new UsageError(`openDatabase takes exactly one of these: ${SOURCES}.`);
  }
  const driver = await embeddedDriver(settings.directory);
  return createDatabase(driver, { ...settings, engine: 'embedded', borrowed: false });
}

async function openServer(source: string | URL | PgPool, options: unknown): Promise<Database> {
  const settings = readOptions('openDatabase', options, serverRules);
  if (isPool(source) && settings.maxConnections !== undefined) {
    throw new UsageError('openDatabase: maxConnections is for a URL. Set max on your pool.');
  }
  const driver = isPool(source)
    ? { pool: source as Pool, encode: (await loadPg()).encode }
    : await urlDriver(
        String(source).trim(),
        settings.maxConnections ?? 10,
        settings.connectTimeout,
      );
  const db = createDatabase(driver, {
    ...settings,
    engine: 'postgres',
    borrowed: isPool(source),
  });
  try {
    await checkServer(db);
  } catch (error) {
    await db.close();
    throw error;
  }
  return db;
}

async function urlDriver(url: string, max: number, connectTimeout: number): Promise<Driver> {
  // The text is left out of the message, as it may hold a password.
  if (!/^(postgres(ql)?:\/\/|socket:)/i.test(url)) {
    const given = url === '' ? 'empty text' : 'text of another form';
    throw new UsageError(`openDatabase takes ${SOURCES}, not ${given}.`);
  }
  const { Pool, encode } = await loadPg();
  const pool = new Pool({
    connectionString: url,
    max,
    pipeline: true,
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
    fallback_application_name: 'trysail',
    ...ownPoolOptions({ connectTimeout }),
  });
  return { pool, encode, close: async () => void endPool(pool) };
}

function isPool(source: unknown): source is PgPool {
  const pool = source as Partial<PgPool> | undefined;
  return typeof pool?.connect === 'function' && typeof pool.totalCount === 'number';
}
