import { fieldOf } from '../thrown.js';
import { millisecondsIn, type Reader, type Report } from './report.js';

/** The HTTP status that stands for each gRPC status code, as in `google.rpc.Code`. */
const STATUSES = [
  200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401,
];
/** A client raises this one too, for a reply that is too large: after the work was done. */
const RESOURCE_EXHAUSTED = 8;
/** A conflict that passes, such as a transaction that must be run again. */
const ABORTED = 10;

/** grpc-js. By default it resends only what never reached the server's code. */
export const readGrpc: Reader = (error) => {
  const code = fieldOf(error, 'code');
  const isGrpc = typeof fieldOf(error, 'metadata', 'toHttp2Headers') === 'function';
  return isGrpc && typeof code === 'number'
    ? reportOfCode(code, fieldOf(error, 'metadata'))
    : undefined;
};

/** What a gRPC status code and its trailers say. */
export function reportOfCode(code: number, headers: unknown): Report {
  return {
    status: STATUSES[code],
    headers,
    outcome: code === RESOURCE_EXHAUSTED || code === ABORTED ? 'unknown' : undefined,
    retryAfter: millisecondsIn(headers, 'grpc-retry-pushback-ms'),
    earlier: 'none',
  };
}
