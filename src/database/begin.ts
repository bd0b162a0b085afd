import {
  abortSignal,
  duration,
  flag,
  oneOf,
  optional,
  positiveDuration,
  readOptions,
  type Settings,
} from '../core/options.js';

export const isolationRule = optional(oneOf('read committed', 'repeatable read', 'serializable'));

const rules = {
  isolation: isolationRule,
  readOnly: optional(flag),
  lockTimeout: optional(duration),
  statementTimeout: optional(duration),
  idleTimeout: optional(duration),
  timeout: optional(positiveDuration),
  signal: optional(abortSignal),
};

export type TransactionSettings = Partial<Settings<typeof rules>>;

/** The most milliseconds that a server setting holds. */
const LONGEST_SETTING = 2 ** 31 - 1;

export function readTransactionOptions(options: unknown): TransactionSettings {
  return options === undefined ? {} : readOptions('transaction', options, rules);
}

/** The SQL that opens a transaction. Its settings are local, so they never leak through a pooler. */
export function beginSql(settings: TransactionSettings): string {
  const isolation = settings.isolation ? ` isolation level ${settings.isolation}` : '';
  return (
    `begin${isolation}${settings.readOnly ? ' read only' : ''}` +
    setLocal('lock_timeout', settings.lockTimeout) +
    setLocal('statement_timeout', settings.statementTimeout) +
    setLocal('idle_in_transaction_session_timeout', settings.idleTimeout) +
    // A server that is blocked in writing a result is not idle, and only this limit reaches it.
    setLocal('tcp_user_timeout', settings.idleTimeout)
  );
}

/**
 * An `idleTimeout` a little over `least` that marks its transaction: it is odd, so that it is not
 * also the server's default.
 */
export function markingIdleTimeout(least: number): number {
  return Math.min(Math.ceil(least) + 16, LONGEST_SETTING) | 1;
}

/**
 * SQL that is true only in a transaction with this `markingIdleTimeout`. A write that checks it is
 * `harmless`: should the BEGIN that it travels with be cancelled, it does not commit by itself.
 */
export const isMarkedBy = (idleTimeout: string): string =>
  `current_setting('idle_in_transaction_session_timeout') = ${idleTimeout}::float8::bigint || 'ms'`;

function setLocal(name: string, milliseconds: number | undefined): string {
  if (milliseconds === undefined) return '';
  return `; set local ${name} = ${Math.min(Math.ceil(milliseconds), LONGEST_SETTING)}`;
}
