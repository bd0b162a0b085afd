import type { ConnectionOptions } from 'node:tls';
import { types } from 'node:util';
import { environmentRules } from '../../core/environment.js';
import { UsageError } from '../../core/errors.js';
import { ask } from '../../core/guard.js';
import { optional, type Rule, rule, syncCallback, text, withDefault } from '../../core/options.js';
import { messageOf } from '../../core/thrown.js';
import { nameRule } from '../limits.js';
import { retentionRule } from './retention.js';

/** Node's TLS options: `ca` for a private authority, `cert` and `key` for a client certificate. */
export type TlsOptions = Omit<ConnectionOptions, 'host' | 'port' | 'path' | 'socket'>;

// None of these rules quotes the value that it refuses, as that may be a secret.

/** The rule for a password or token. */
export const secretRule: Rule<string> = (value, label) => {
  if (typeof value === 'string' && value !== '') return value;
  throw new UsageError(`${label} must be text that is not empty.`);
};

const tlsRule: Rule<TlsOptions> = (value, label) => {
  if (value === true) return {};
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) {
    throw new UsageError(`${label} must be true, or TLS options such as { ca, cert, key }.`);
  }
  const { checkServerIdentity: check, ...rest } = value as TlsOptions;
  if (check === undefined) return rest;
  const checked = syncCallback<IdentityCheck>()(check, `${label}.checkServerIdentity`);
  return { ...rest, checkServerIdentity: failingClosed(checked) };
};

/** The rules for the options that every broker on a server of its own takes. */
export const serverRules = {
  user: optional(text),
  password: optional(secretRule),
  tls: optional(tlsRule),
  prefix: withDefault(nameRule, 'trysail'),
  retention: retentionRule,
  ...environmentRules,
};

type IdentityCheck = NonNullable<TlsOptions['checkServerIdentity']>;

const verdictRule = rule<Error | undefined>(
  'an Error to turn the server down, or undefined',
  (verdict) => verdict == null || types.isNativeError(verdict),
);

/** Node lets what this hook throws end the process, and takes `false` for a yes. */
function failingClosed(check: IdentityCheck): IdentityCheck {
  return (name, certificate) => {
    try {
      return ask('checkServerIdentity', () => check(name, certificate), verdictRule);
    } catch (cause) {
      return new Error(`checkServerIdentity failed: ${messageOf(cause)}`, { cause });
    }
  };
}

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

/** A URL's host as a socket takes it, with no brackets around an IPv6 address. */
export const hostnameOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');
