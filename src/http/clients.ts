import { UsageError } from '../core/errors.js';
import type { AnyPolicy } from '../core/policy.js';
import { show } from '../core/show.js';
import type { Standard } from '../policies/standard/standard.js';
import { type HttpClient, httpClient } from './client.js';
import { type HttpClientOptions, REPLACES } from './options.js';
import { addHeaders } from './request/headers.js';
import type { HeadersContext, RequestHeaders } from './types.js';

/** Options for every client in a group. A policy is left out, as one breaker must not serve two services. */
export type HttpClientDefaults = Omit<HttpClientOptions, 'baseUrl' | 'name' | 'policy'>;

/** Clients by name, with one `close()` for all of them. */
export type HttpClients<Named> = {
  readonly [Name in keyof Named]: HttpClient<
    Named[Name] extends { policy: infer Used extends AnyPolicy } ? Used : Standard
  >;
} & { close(): Promise<void> };

const GROUPS = new Set(['retry', 'circuitBreaker', 'bulkhead', 'tls']);

/** Makes a client for each name. Its own options are laid over `defaults`, header by header. */
export function httpClients<Named extends Record<string, HttpClientOptions>>(
  named: Named & { close?: never },
  defaults: HttpClientDefaults = {},
): HttpClients<Named> {
  if (typeof named !== 'object' || named === null || Array.isArray(named) || 'close' in named) {
    throw new UsageError(
      "httpClients takes each client's options by its name, which cannot be 'close'.",
    );
  }
  if ('policy' in defaults) {
    throw new UsageError(
      'httpClients: give each client its own policy, so that one failing service cannot cut off the rest.',
    );
  }
  const clients = Object.entries(named).map(([name, own]) => {
    try {
      return [name, httpClient({ name, ...merge(defaults, own ?? {}) })] as const;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      throw new UsageError(`In the client ${show(name)}: ${error.message}`, { code: error.code });
    }
  });
  const close = async (): Promise<void> => {
    await Promise.all(clients.map(([, client]) => client.close()));
  };
  // Not enumerable, so that `Object.values` gives only clients.
  return Object.defineProperty(Object.fromEntries(clients), 'close', { value: close }) as never;
}

function merge(defaults: HttpClientDefaults, own: HttpClientOptions): HttpClientOptions {
  const merged: Record<string, unknown> = { ...defaults };
  for (const name of ['policy', 'dispatcher'] as const) {
    if (own[name]) for (const replaced of REPLACES[name]) delete merged[replaced];
  }
  for (const [name, value] of Object.entries(own)) {
    const before = merged[name];
    const isGroup =
      GROUPS.has(name) && before?.constructor === Object && value?.constructor === Object;
    if (value !== undefined) merged[name] = isGroup ? { ...before, ...value } : value;
  }
  merged.headers = mergeHeaders(defaults.headers, own.headers);
  return merged as unknown as HttpClientOptions;
}

type Headers = HttpClientOptions['headers'];

function mergeHeaders(first: Headers, second: Headers): Headers {
  const join = (under?: RequestHeaders, over?: RequestHeaders): RequestHeaders =>
    addHeaders(addHeaders({}, under), over);
  if (typeof first !== 'function' && typeof second !== 'function') return join(first, second);
  const read = async (headers: Headers, request: HeadersContext) =>
    typeof headers === 'function' ? headers(request) : headers;
  return async (request) => join(await read(first, request), await read(second, request));
}
