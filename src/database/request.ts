import { UsageError } from '../core/errors.js';
import { show } from '../core/show.js';
import { messageOf } from '../core/thrown.js';
import type { Reply, Request } from './connection.js';
import type { QueryResult, Sql } from './types.js';

/** Turns a value into what is sent for it, as `pg` does. */
export type Encode = (value: unknown) => unknown;

const MOST_VALUES = 65_535;

/**
 * Checks a caller's statement and encodes its values now. Left to `pg`, a bad value would fail
 * after the statements behind it had been sent, and a later change to an object would be sent too.
 */
export function toRequest(sql: Sql, values: unknown, encode: Encode): Request {
  const text: unknown = typeof sql === 'string' ? sql : sql?.text;
  if (typeof text !== 'string') throw invalid(`A query takes SQL text, not ${show(sql)}.`);
  if (text.includes('\0')) throw invalid('SQL text cannot hold the character U+0000.');
  const given = values ?? (sql as { values?: unknown }).values ?? [];
  if (!Array.isArray(given)) {
    throw invalid(`A query's values must be an array, not ${show(given)}.`);
  }
  if (given.length > MOST_VALUES) {
    throw invalid(`A query takes at most ${MOST_VALUES} values. Pass arrays, and use unnest.`);
  }
  const encoded = given.map((value, index) => {
    try {
      return encode(value);
    } catch (cause) {
      throw invalid(`The value for $${index + 1} cannot be sent: ${messageOf(cause)}`, cause);
    }
  });
  if (typeof sql === 'string') return { text, values: encoded };
  return { text, values: encoded, name: sql.name, harmless: sql.harmless };
}

export function toResult<Row>(reply: Reply): QueryResult<Row> {
  return { rows: reply.rows as Row[], rowCount: reply.rowCount ?? reply.rows.length };
}

function invalid(message: string, cause?: unknown): UsageError {
  return new UsageError(message, { code: 'INVALID_QUERY', cause });
}
