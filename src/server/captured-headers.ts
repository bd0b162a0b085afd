import type { Answer } from '../wire/problem.js';

/** Response headers by lower-case name, as Node gives them. */
export type HeaderValues = Record<string, string | number | string[] | undefined>;

/** These describe one connection or one moment, so a replay must not repeat them. */
const NOT_KEPT = new Set([
  'connection',
  'content-length',
  'date',
  'keep-alive',
  'ratelimit',
  'ratelimit-policy',
  'trailer',
  'transfer-encoding',
]);

/** These describe a body, and go with it when another is sent in its place. */
export const ABOUT_THE_BODY = ['content-encoding', 'content-length', 'etag', 'transfer-encoding'];

/** The headers that the handler set. Earlier middleware, such as CORS, sets its own again on a replay. */
export function headersSince(before: HeaderValues, now: HeaderValues): Answer['headers'] {
  const added: Record<string, string | string[]> = {};
  for (const name in now) {
    const value = now[name];
    if (value === undefined || value === before[name] || NOT_KEPT.has(name)) continue;
    added[name] = typeof value === 'number' ? String(value) : value;
  }
  return added;
}

/** Whether a response of this type goes on for as long as it likes, and so cannot be held back. */
export function isEventStream(contentType: unknown): boolean {
  return typeof contentType === 'string' && contentType.startsWith('text/event-stream');
}
