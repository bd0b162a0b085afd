import type { ServerResponse } from 'node:http';
import type { HeaderValues } from '../captured-headers.js';
import type { ResponseHead } from '../middleware.js';
import type { Draft } from '../screen.js';
import { type GivenHeaders, setHeaders } from './headers.js';

/** A response's status and headers while they can still change. */
export class NodeHead implements ResponseHead, Draft {
  /**
   * Headers that came all at once to `writeHead`, as Fastify's do. While nothing changes them they
   * are passed on as they are, which Node does several times faster than taking them one by one.
   */
  private whole: HeaderValues | undefined = undefined;

  constructor(private readonly response: ServerResponse) {}

  get status(): number {
    return this.response.statusCode;
  }

  /** Takes the arguments of `writeHead`, without writing. */
  take(status: number, reason: unknown, headers: unknown): void {
    const { response } = this;
    const given = (typeof reason === 'string' ? headers : (headers ?? reason)) as GivenHeaders;
    this.spread();
    response.statusCode = status;
    if (typeof reason === 'string') response.statusMessage = reason;
    if (isLowerCase(given) && response.getHeaderNames().length === 0) this.whole = given;
    else setHeaders(response, given);
  }

  /** Gives up the headers that `writeHead` must still be given, if any. */
  handOver(): HeaderValues | undefined {
    const { whole } = this;
    this.whole = undefined;
    return whole;
  }

  /** Puts every header on the response itself. */
  spread(): void {
    if (this.whole) setHeaders(this.response, this.handOver());
  }

  all(): HeaderValues {
    return this.whole ?? this.response.getHeaders();
  }

  getHeader(name: string): unknown {
    return this.whole ? this.whole[name] : this.response.getHeader(name);
  }

  hasHeader(name: string): boolean {
    return this.getHeader(name) !== undefined;
  }

  setHeader(name: string, value: string): void {
    this.spread();
    this.response.setHeader(name, value);
  }

  removeHeader(name: string): void {
    this.spread();
    this.response.removeHeader(name);
  }
}

function isLowerCase(headers: GivenHeaders): headers is HeaderValues {
  if (!headers || Array.isArray(headers)) return false;
  for (const name in headers) if (name !== name.toLowerCase()) return false;
  return true;
}
