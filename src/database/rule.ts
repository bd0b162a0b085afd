import { type Rule, shaped } from '../core/options.js';
import type { Database } from './types.js';

/** The rule for a `db` option. */
export const databaseRule: Rule<Database> = shaped<Database>(
  'a database from await openDatabase()',
  'query',
  'transaction',
  'ensure',
);
