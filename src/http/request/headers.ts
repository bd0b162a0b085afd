import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import type { RequestHeaders } from '../types.js';

/** Headers ready to send, by lower-case name. One that is `undefined` is not sent. */
export type Outgoing = Record<string, string | string[] | undefined>;

/** Any other header may be a credential, as `x-api-key` is, so only these leave their origin. */
const SAFE_ELSEWHERE =
  /^(?:accept(?:-.+)?|content-.+|if-.+|range|cache-control|user-agent|idempotency-key|traceparent|tracestate)$/;

/** Lays `added` over `headers`, whatever the case of its names, and returns `headers`. */
export function addHeaders(headers: Outgoing, added: RequestHeaders | undefined): Outgoing {
  if (added === undefined) return headers;
  if (typeof added !== 'object' || added === null) {
    throw new UsageError('headers must be an object of names and values, or a Headers.');
  }
  for (const [name, value] of Symbol.iterator in added ? added : Object.entries(added)) {
    if (
      typeof value === 'function' ||
      (value && typeof value === 'object' && !Array.isArray(value))
    ) {
      throw new UsageError(`The header ${show(name)} must be text, not ${show(value)}.`);
    }
    headers[name.toLowerCase()] = Array.isArray(value) ? value : value?.toString();
  }
  return headers;
}

export function withoutCredentials(headers: Outgoing): Outgoing {
  return filter(headers, (name) => SAFE_ELSEWHERE.test(name));
}

export function withoutBodyHeaders(headers: Outgoing): Outgoing {
  return filter(headers, (name) => !name.startsWith('content-'));
}

function filter(headers: Outgoing, keep: (name: string) => boolean): Outgoing {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => keep(name)));
}
