import { parseRetryAfter } from './retry-after.js';

/** Where our client, axios, got, ky and Stripe put the facts of a failed request. */
interface ErrorShape {
  status?: unknown;
  statusCode?: unknown;
  headers?: unknown;
  response?: ErrorShape | null;
  retryAfter?: unknown;
}

/** The HTTP status that an error carries, if any. */
export function statusOf(error: unknown): number | undefined {
  const shape = error as ErrorShape | null | undefined;
  const status =
    shape?.response?.status ?? shape?.response?.statusCode ?? shape?.status ?? shape?.statusCode;
  return typeof status === 'number' ? status : undefined;
}

/** A response header that an error carries, if any. `name` is in lower case. */
export function headerOf(error: unknown, name: string): string | undefined {
  const shape = error as ErrorShape | null | undefined;
  const headers = (shape?.response?.headers ?? shape?.headers) as
    | { get?: (name: string) => unknown; [name: string]: unknown }
    | undefined;
  const value = typeof headers?.get === 'function' ? headers.get(name) : headers?.[name];
  return typeof value === 'string' ? value : undefined;
}

/** The milliseconds that an error asks its caller to wait, by `retryAfter` or by header. */
export function retryAfterOf(error: unknown, wallTime: number): number | undefined {
  const stated = (error as ErrorShape | null | undefined)?.retryAfter;
  if (typeof stated === 'number' && stated >= 0) return stated;
  return parseRetryAfter(headerOf(error, 'retry-after'), wallTime, headerOf(error, 'date'));
}
