import type { ConnectionOptions } from 'node:tls';
import { UsageError } from '../../core/errors.js';
import type { Rule } from '../../core/options.js';

/** Node's TLS options: `ca` for a private authority, `cert` and `key` for a client certificate. */
export type TlsOptions = Omit<ConnectionOptions, 'host' | 'port' | 'path' | 'socket'>;

// None of these rules quotes the value that it refuses, as that may be a secret.

/** The rule for a password or token. */
export const secretRule: Rule<string> = (value, label) => {
  if (typeof value === 'string' && value !== '') return value;
  throw new UsageError(`${label} must be text that is not empty.`);
};

/** The rule for a `tls` option. */
export const tlsRule: Rule<TlsOptions> = (value, label) => {
  if (value === true) return {};
  if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value)) return value;
  throw new UsageError(`${label} must be true, or TLS options such as { ca, cert, key }.`);
};

/** Reads a server's URL. One with no scheme gets the first of `schemes`. */
export function readServerUrl(value: unknown, label: string, schemes: string[]): URL {
  const written = typeof value === 'string' ? value.trim() : '';
  const whole = written.includes('://') ? written : `${schemes[0]}://${written}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  // An @ after the host means that a slash, ? or # in the password was taken for the host's end.
  const misread = url && `${url.pathname}${url.search}${url.hash}`.includes('@');
  if (url?.hostname && !misread && schemes.includes(url.protocol.slice(0, -1))) return url;
  const forms = schemes.map((scheme) => `${scheme}://user:password@host:port`).join(' or ');
  throw new UsageError(
    `${label} must be a URL of the form ${forms}, with any punctuation in the password percent-encoded.`,
  );
}
