import { isUtf8 } from 'node:buffer';
import { canonical } from '../../idempotency/canonical.js';
import { digest } from '../../idempotency/identity.js';
import type { Exchange, RequestBody } from '../middleware.js';

type Body = Exclude<RequestBody, { kind: 'too-large' }>;

const LONGEST_PLAIN = 256;
const JSON_TYPE = /^\s*application\/([\w.-]+\+)?json\s*(;|$)/i;
const FORM_TYPE = /^\s*application\/x-www-form-urlencoded\s*(;|$)/i;
const MULTIPART_TYPE = /^\s*multipart\//i;
/** A number with so many digits that `JSON.parse` would round it, and make two requests look alike. */
const LONG_NUMBER = /[:,[]\s*-?[\d.]{16}/;

/**
 * A digest of what a request asks for: its method, address and body. The order of query parameters
 * and JSON keys, spacing and a multipart boundary do not count. `undefined` if it is nested too deeply.
 */
export function fingerprintOf(
  exchange: Exchange,
  body: Body,
  inProcess: boolean,
): string | undefined {
  const content =
    body.kind === 'parsed'
      ? canonical(body.value)
      : contentOf(body.bytes, exchange.header('content-type') ?? '');
  if (content === undefined) return undefined;
  // `join` makes one flat string. A concatenation would be kept as a tree of all its pieces.
  const whole = [exchange.method, addressOf(exchange.url), content].join('\n');
  return inProcess && whole.length <= LONGEST_PLAIN ? whole : digest(whole);
}

function addressOf(url: string): string {
  const at = url.indexOf('?');
  return at < 0 ? url : `${url.slice(0, at)}?${sorted(url.slice(at + 1))}`;
}

/** Sorts by name alone, as the order of one name's values can matter. Nothing is decoded, so nothing is lost. */
function sorted(parameters: string): string {
  const named = parameters
    .split('&')
    .map((pair) => ({ pair, name: pair.split(/[=[]|%5B/i, 1)[0] ?? '' }));
  named.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
  return named.map(({ pair }) => pair).join('&');
}

function contentOf(given: Uint8Array, type: string): string | undefined {
  const bytes = Buffer.from(given.buffer, given.byteOffset, given.length);
  if (JSON_TYPE.test(type) && isUtf8(bytes)) {
    const text = bytes.toString();
    const value = LONG_NUMBER.test(text) ? undefined : parse(text);
    if (value !== undefined) return canonical(value);
  }
  if (FORM_TYPE.test(type)) return `form ${sorted(bytes.toString('latin1'))}`;
  if (MULTIPART_TYPE.test(type)) return `parts ${partsOf(bytes.toString('latin1'))}`;
  return canonical(bytes);
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A client draws a new boundary each time it encodes a form. The body's first line is the one in use. */
function partsOf(text: string): string {
  const boundary = /^(--[^\r\n]{1,70})\r\n/.exec(text)?.[1];
  const parts = boundary === undefined ? [text] : text.split(boundary);
  return parts.map(digest).join();
}
