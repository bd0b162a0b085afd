import { fieldOf } from '../thrown.js';
import { type Reader, unlessRead } from './report.js';

/**
 * An error of no known client that has a status. One that the application made, as with http-errors
 * or Nest's `HttpException`, is its own word, just as a `Refusal` is. One that holds its request
 * comes from some other client, which may have resent it or followed a redirect.
 */
export const readStated: Reader = (error) => {
  const response = fieldOf(error, 'response');
  // Its own comes first, since Nest's `response` is a body, which may quote another's status.
  const status = [error, response]
    .flatMap((holder) => [fieldOf(holder, 'status'), fieldOf(holder, 'statusCode')])
    .find((each) => typeof each === 'number');
  const headers = fieldOf(response, 'headers') ?? fieldOf(error, 'headers');
  if (status === undefined && headers === undefined) return undefined;
  const request = requestOf(error);
  return {
    status,
    headers,
    body: fieldOf(error, 'data') ?? fieldOf(error, 'code'),
    sharesKey: request !== undefined,
    earlier: request === undefined ? 'none' : unlessRead(fieldOf(request, 'method'), 'resent'),
  };
};

/** The request that an unknown client left on its error. */
export function requestOf(error: unknown): unknown {
  return (
    fieldOf(error, 'request') ??
    fieldOf(error, 'config') ??
    fieldOf(error, 'response', 'request') ??
    undefined
  );
}
