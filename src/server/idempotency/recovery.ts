import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { Verdict } from '../../core/call.js';
import {
  integer,
  oneOf,
  optional,
  readOptions,
  rule,
  unchecked,
  withDefault,
} from '../../core/options.js';
import type { StoredResponse } from '../../idempotency/store.js';
import type { RecoveredResponse } from './options.js';

const RESPONSE = {
  status: withDefault(integer(200, 599), 200),
  headers: optional(
    rule<Record<string, string | string[]>>('an object', (value) => typeof value === 'object'),
  ),
  body: unchecked,
};

/** Checks a user's verdict. A bad response would otherwise be kept, and fail on every replay. */
export function readVerdict(
  owner: string,
  verdict: Verdict<RecoveredResponse>,
): Verdict<StoredResponse> {
  oneOf('done', 'absent', 'unsure')(verdict?.state, `${owner}: state`);
  if (verdict.state !== 'done') return verdict;
  const { status, headers, body } = readOptions(`${owner}: value`, verdict.value, RESPONSE);

  const asGiven = typeof body === 'string' || body instanceof Uint8Array;
  const kept: Record<string, string | string[]> = {};
  if (!asGiven && body !== undefined) kept['content-type'] = 'application/json; charset=utf-8';
  for (const [name, value] of Object.entries(headers ?? {})) {
    validateHeaderName(name);
    validateHeaderValue(name, String(value));
    kept[name.toLowerCase()] = Array.isArray(value) ? value : String(value);
  }
  return {
    state: 'done',
    value: { status, headers: kept, body: asGiven ? body : (JSON.stringify(body) ?? '') },
  };
}
