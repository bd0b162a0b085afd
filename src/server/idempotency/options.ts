import type { Verdict } from '../../core/call.js';
import type { Duration } from '../../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../../core/environment.js';
import { UsageError } from '../../core/errors.js';
import {
  callback,
  flag,
  integer,
  listOf,
  nested,
  optional,
  positiveDuration,
  type Rule,
  readOptions,
  type Settings,
  shaped,
  text,
  withDefault,
} from '../../core/options.js';
import { isolationRule } from '../../database/begin.js';
import type { Database, TransactionOptions } from '../../database/types.js';
import type { CallerScope } from '../../idempotency/identity.js';
import type { IdempotencyStore } from '../../idempotency/store.js';
import type { Awaitable } from '../hooks.js';

/** The response that a recovered key answers with from then on. */
export interface RecoveredResponse {
  /** Default: 200. */
  status?: number | undefined;
  headers?: Record<string, string | string[]> | undefined;
  /** Text and bytes are sent as they are, and anything else as JSON. Default: none. */
  body?: unknown;
}

/** A retry that has found its key in doubt. */
export interface Doubt<Request> {
  key: string;
  scope: CallerScope;
  /** The retry, which has the method, address and body of the first request. */
  request: Request;
}

/** The options of `idempotency`. `Request` is the framework's request, or Hono's context. */
export interface IdempotencyOptions<Request> extends EnvironmentOptions {
  /** Names the caller, so that no caller can see another's response. A request without one gets a 400. */
  scope(request: Request): Awaitable<CallerScope | readonly string[] | null | undefined>;
  /** `memoryStore()`, `redisStore(client)`, a database, or a store of your own. */
  store: IdempotencyStore | { readonly idempotency: IdempotencyStore } | Database;
  /** Finds the key, such as a webhook's event id. Default: the `Idempotency-Key` header. */
  key?(request: Request): Awaitable<string | number | bigint | null | undefined>;
  /** Whether a key that comes back with another body gets a 422. Turn it off if redeliveries differ. Default: true. */
  compareBody?: boolean | undefined;
  /**
   * Says that the handler passes its key to all that it calls, so a key in doubt is run again. If there
   * is a `recover`, that is asked first. Default: false.
   */
  idempotent?: boolean | undefined;
  /**
   * Runs the handler in a transaction, from `transactionOf(request)`, that also holds the key and the
   * response. It needs a database as `store`, and every effect must go through it. Default: false.
   */
  transaction?: boolean | Pick<TransactionOptions, 'isolation'> | undefined;
  /** Finds out what became of a run that died or answered 5xx, within 10 seconds. Default: such keys stay in doubt. */
  recover?(doubt: Doubt<Request>): Awaitable<Verdict<RecoveredResponse>>;
  /** Answers 409 to a request with no key that repeats one of this recent past. Default: off. */
  duplicateWindow?: Duration | undefined;
  /** Answers 400 to a request with no key. Default: false. */
  required?: boolean | undefined;
  /** The methods that keys apply to. Default: POST and PATCH. */
  methods?: readonly string[] | undefined;
  /** Leaves a request alone, as when its route has an `idempotency` of its own. Default: none. */
  skip?(request: Request): Awaitable<boolean | undefined>;
  /** Statuses that mean "did not run", and so free the key. The framework's own validation frees it too. Default: 401 and 429. */
  notRunStatuses?: readonly number[] | undefined;
  /** How long a key is kept after its run. Default: `'24h'`. */
  retention?: Duration | undefined;
  /** How long a silent process still counts as running its request. Default: `'10s'`. */
  lease?: Duration | undefined;
  /** How long a handler whose client has left may take to answer, before it counts as dead. Default: `'5m'`. */
  abandonAfter?: Duration | undefined;
  /** How long to wait for the store. Default: `'5s'`. */
  storeTimeout?: Duration | undefined;
  /** The longest body, in bytes, of a request with a key. A longer one gets a 413. Default: 1 MiB. */
  maxBodySize?: number | undefined;
  /** The longest response that is kept. A longer one is sent once, and not replayed. Default: 1 MiB. */
  maxResponseSize?: number | undefined;
}

const STORES = 'memoryStore(), redisStore(client) or a database from openDatabase()';
const STORE_METHODS = ['claim', 'read', 'takeOver', 'renew', 'complete', 'release'] as const;

/** Whether the `store` option is a database. */
export function isDatabase(store: unknown): store is Database {
  return typeof (store as Database | undefined)?.ensure === 'function';
}

const store: Rule<IdempotencyStore | Database> = (value, label) => {
  if (isDatabase(value)) return value;
  const given = (value as { idempotency?: unknown } | undefined)?.idempotency ?? value;
  return shaped<IdempotencyStore>(STORES, ...STORE_METHODS)(given, label);
};

const transaction: Rule<Pick<TransactionOptions, 'isolation'> | undefined> = (value, label) =>
  value === undefined || value === false
    ? undefined
    : nested({ isolation: isolationRule })(value === true ? {} : value, label);

const methods: Rule<Set<string>> = (value, label) =>
  new Set(listOf('methods', text)(value, label).map((method) => method.toUpperCase()));

const wholeDuration: Rule<number> = (value, label) => Math.ceil(positiveDuration(value, label));

const RULES = {
  scope: callback<IdempotencyOptions<unknown>['scope']>(),
  store,
  key: optional(callback<(request: unknown) => unknown>()),
  compareBody: withDefault(flag, true),
  idempotent: withDefault(flag, false),
  transaction,
  recover: optional(callback<NonNullable<IdempotencyOptions<unknown>['recover']>>()),
  duplicateWindow: optional(wholeDuration),
  required: withDefault(flag, false),
  methods: withDefault(methods, ['POST', 'PATCH']),
  skip: optional(callback<(request: unknown) => unknown>()),
  notRunStatuses: withDefault(listOf('statuses', integer(400, 499)), [401, 429]),
  retention: withDefault(wholeDuration, '24h'),
  lease: withDefault(wholeDuration, '10s'),
  abandonAfter: withDefault(positiveDuration, '5m'),
  storeTimeout: withDefault(positiveDuration, '5s'),
  maxBodySize: withDefault(integer(1), 2 ** 20),
  maxResponseSize: withDefault(integer(1), 2 ** 20),
  ...environmentRules,
};

export type IdempotencySettings = Settings<typeof RULES>;

export function readSettings(options: unknown): IdempotencySettings {
  const settings = readOptions('idempotency', options, RULES);
  if (settings.transaction && !isDatabase(settings.store)) {
    throw new UsageError(
      'idempotency: transaction needs a database from openDatabase() as the store.',
    );
  }
  return settings;
}
