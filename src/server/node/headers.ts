import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Answer } from '../../wire/problem.js';
import { ABOUT_THE_BODY } from '../captured-headers.js';

/** The headers that `writeHead` takes: an object, a list of pairs, or names and values in turn. */
export type GivenHeaders = OutgoingHttpHeaders | unknown[] | undefined;

/** Sets headers as `writeHead` would, so that they can still be read and changed. */
export function setHeaders(response: ServerResponse, headers: GivenHeaders): void {
  if (!Array.isArray(headers)) {
    for (const name in headers) {
      const value = headers[name];
      if (value !== undefined) response.setHeader(name, value);
    }
    return;
  }
  const list = (Array.isArray(headers[0]) ? headers.flat() : headers) as string[];
  for (let at = 0; at < list.length; at += 2) response.removeHeader(list[at] as string);
  for (let at = 0; at < list.length; at += 2) {
    response.appendHeader(list[at] as string, list[at + 1] as string);
  }
}

/** Gives a response the status and headers of an answer. */
export function setHead(response: ServerResponse, answer: Answer): void {
  for (const name of ABOUT_THE_BODY) if (response.hasHeader(name)) response.removeHeader(name);
  response.statusCode = answer.status;
  for (const name in answer.headers) {
    const value = answer.headers[name] as string | string[];
    // Node appends to a list in place, and an answer may be sent again.
    response.setHeader(name, typeof value === 'string' ? value : [...value]);
  }
  if (answer.status !== 204 && answer.status !== 304) {
    response.setHeader('content-length', Buffer.byteLength(answer.body));
  }
}
