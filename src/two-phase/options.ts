import { environmentRules } from '../core/environment.js';
import { UsageError } from '../core/errors.js';
import {
  duration,
  positiveDuration,
  type Rule,
  readOptions,
  rule,
  type Settings,
  withDefault,
} from '../core/options.js';
import { show } from '../core/show.js';
import { PooledDatabase } from '../database/database.js';

/** A name becomes part of a prepared transaction's id. */
const NAME = /^[A-Za-z][\w-]{0,63}$/;

const opened = rule<PooledDatabase>(
  'a database from await openDatabase()',
  (value) => value instanceof PooledDatabase,
);

const server: Rule<PooledDatabase> = (value, label) => {
  const db = opened(value, label);
  if (db.engine === 'postgres') return db;
  throw new UsageError(
    `${label} must be a PostgreSQL server. The embedded engine has one connection, and would freeze on a row that a prepared transaction holds.`,
  );
};

const byName = rule<Record<string, unknown>>(
  'an object of databases by name',
  (value) => typeof value === 'object' && Object.keys(value ?? {}).length > 0,
);

/** Sorted by name, so that every coordinator takes connections in the same order. */
const participants: Rule<[string, PooledDatabase][]> = (value, label) => {
  const given = byName(value, label);
  if (new Set(Object.values(given)).size < Object.keys(given).length) {
    throw new UsageError(
      `${label} has one database under two names, which would wait for each other.`,
    );
  }
  return Object.keys(given)
    .sort()
    .map((name) => {
      if (NAME.test(name)) return [name, server(given[name], `${label}.${name}`)];
      throw new UsageError(
        `${label} must be named by a letter and up to 63 letters, digits, _ or -, not ${show(name)}.`,
      );
    });
};

const rules = {
  db: server,
  participants,
  timeout: withDefault(positiveDuration, '10s'),
  abandonAfter: withDefault(duration, '10s'),
  recoveryInterval: withDefault(positiveDuration, '2s'),
  retryFor: withDefault(duration, '5s'),
  stopTimeout: withDefault(positiveDuration, '10s'),
  retention: withDefault(positiveDuration, '7d'),
  ...environmentRules,
};

export type TwoPhaseSettings = Settings<typeof rules>;

export function readTwoPhaseOptions(options: unknown): TwoPhaseSettings {
  return readOptions('twoPhaseCommit', options, rules);
}
