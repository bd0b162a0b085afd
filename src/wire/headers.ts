import { parseItem, serializeString } from 'structured-headers';
import { UsageError } from '../core/errors.js';

/** The names, in lower case, of the headers that Trysail's clients and servers exchange. */
export const HEADER = {
  /** Request: whole milliseconds for which the caller will still wait. */
  timeout: 'x-request-timeout-ms',
  /** Request: the same from a gRPC caller, with a unit. */
  grpcTimeout: 'grpc-timeout',
  /** Request: the same from an Envoy proxy. */
  envoyTimeout: 'x-envoy-expected-rq-timeout-ms',
  /** Request: how many attempts came before this one. Absent on the first. */
  retryAttempt: 'x-retry-attempt',
  /** Request: names the operation, so that repeating the request does not repeat the work. */
  idempotencyKey: 'idempotency-key',
  /** Response: `false` when another attempt would only add load. */
  shouldRetry: 'x-should-retry',
  /** Response: `true` when this is the stored answer to an earlier request with the same key. */
  replayed: 'idempotent-replayed',
  /** Response: an `OutcomeMark`, where the status alone does not say whether the work ran. */
  outcome: 'x-request-outcome',
} as const;

/** A header as Node or `Headers.get` gives it. */
export type HeaderValue = string | readonly string[] | null | undefined;

/**
 * What a server says of an error that it answers: this request started no work, an earlier request
 * with the same key is still running, or the work may have run.
 */
export type OutcomeMark = 'not-run' | 'in-flight' | 'unknown';

/** The most characters in an idempotency key. */
const LONGEST_IDEMPOTENCY_KEY = 255;

const GRPC_UNITS = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 } as const;
const PRINTABLE = /^[\x20-\x7e]*$/;
/** Visible ASCII, less the quote that opens a string and the comma that joins repeated headers. */
const BARE_KEY = /^[\x21\x23-\x2b\x2d-\x7e]+$/;

/** A repeated header reads the same whether it arrives as a list or joined by commas. */
function joined(value: HeaderValue): string {
  return (typeof value === 'string' ? value : (value?.join(', ') ?? '')).trim();
}

function members(value: HeaderValue): string[] {
  return value == null
    ? []
    : joined(value)
        .split(',')
        .map((member) => member.trim());
}

function readNumber(written: string): number | undefined {
  return /^\d+(\.\d+)?$/.test(written)
    ? Math.min(Number(written), Number.MAX_SAFE_INTEGER)
    : undefined;
}

function readGrpcTimeout(written: string): number | undefined {
  const match = /^(\d{1,8})([HMSmun])$/.exec(written);
  return match ? Number(match[1]) * GRPC_UNITS[match[2] as keyof typeof GRPC_UNITS] : undefined;
}

/** The shortest time, in milliseconds, that any timeout header allows. Malformed ones are ignored. */
export function readTimeout(header: (name: string) => HeaderValue): number | undefined {
  const limits = [
    ...members(header(HEADER.timeout)).map(readNumber),
    ...members(header(HEADER.grpcTimeout)).map(readGrpcTimeout),
    // To Envoy, a timeout of zero means that there is none.
    ...members(header(HEADER.envoyTimeout)).map((written) => readNumber(written) || undefined),
  ].filter((limit) => limit !== undefined);
  return limits.length > 0 ? limits.reduce((least, limit) => Math.min(least, limit)) : undefined;
}

/** The value of `x-request-timeout-ms`. It rounds up, so the server never gives up first. */
export function writeTimeout(milliseconds: number): string {
  return String(Math.min(Math.max(0, Math.ceil(milliseconds)), Number.MAX_SAFE_INTEGER));
}

/** How many attempts came before this request: 0 for a first attempt or a malformed header. */
export function readRetryAttempt(value: HeaderValue): number {
  return members(value).reduce(
    (most, each) => Math.max(most, Math.floor(readNumber(each) ?? 0)),
    0,
  );
}

/** Reads `x-should-retry` or `idempotent-replayed`. Anything but true or false is `undefined`. */
export function readFlag(value: HeaderValue): boolean | undefined {
  const written = joined(value).toLowerCase();
  return written === 'true' ? true : written === 'false' ? false : undefined;
}

/** Reads `x-request-outcome`. A mark that cannot be understood is `'unknown'`. */
export function readOutcomeMark(value: HeaderValue): OutcomeMark | undefined {
  if (value == null) return undefined;
  const written = joined(value).toLowerCase();
  return written === 'not-run' || written === 'in-flight' ? written : 'unknown';
}

/** A key, or why the header holds none. `problem` is a sentence that does not quote the header. */
export type KeyReading =
  { key: string; problem?: undefined } | { key?: undefined; problem: string };

/** Reads `Idempotency-Key`, as a Structured Field string or bare. `undefined` if it is absent. */
export function readIdempotencyKey(value: HeaderValue): KeyReading | undefined {
  if (value == null) return undefined;
  const written = joined(value);
  const key = written.startsWith('"') ? unquote(written) : written;
  if (key === undefined) {
    return {
      problem: 'The idempotency key opens with a quote but is not one valid quoted string.',
    };
  }
  if (key === written && key.includes(',')) {
    return { problem: 'Send one idempotency key, and put it in quotes if it holds a comma.' };
  }
  const problem = problemWithKey(key);
  return problem === undefined ? { key } : { problem };
}

/**
 * The value of `Idempotency-Key`: bare where that is unambiguous, as servers that predate the
 * standard expect, and quoted otherwise. Throws if a header cannot carry the key.
 */
export function writeIdempotencyKey(key: string): string {
  const problem = problemWithKey(key);
  if (problem !== undefined) throw new UsageError(problem, { code: 'INVALID_IDEMPOTENCY_KEY' });
  return BARE_KEY.test(key) ? key : serializeString(key);
}

function unquote(written: string): string | undefined {
  try {
    return parseItem(written)[0] as string;
  } catch {
    return undefined;
  }
}

function problemWithKey(key: string): string | undefined {
  if (key.length === 0 || key.length > LONGEST_IDEMPOTENCY_KEY) {
    return `An idempotency key must have 1 to ${LONGEST_IDEMPOTENCY_KEY} characters, not ${key.length}.`;
  }
  return PRINTABLE.test(key) ? undefined : 'An idempotency key must be printable ASCII.';
}
