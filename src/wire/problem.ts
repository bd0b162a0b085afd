import { STATUS_CODES } from 'node:http';

/** The media type of a problem document. */
const PROBLEM_TYPE = 'application/problem+json';

/** An RFC 9457 problem document. It has no `type`, so its `title` is the status's own phrase. */
export interface Problem {
  title: string;
  status: number;
  /** A stable name for the problem, such as `'RATE_LIMITED'`. Match on this, not on the text. */
  code: string;
  /** What happened, and what the client can do. */
  detail: string;
  [extension: string]: unknown;
}

/** A whole HTTP response. Header names are in lower case. */
export interface Answer {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly body: string | Uint8Array;
}

/** Makes a response that holds a problem document. It can be sent any number of times. */
export function problem(
  status: number,
  code: string,
  detail: string,
  more: { headers?: Answer['headers']; fields?: Record<string, unknown> } = {},
): Answer {
  const title = STATUS_CODES[status] ?? 'Error';
  const document: Problem = { title, status, code, detail, ...more.fields };
  return {
    status,
    headers: { 'content-type': PROBLEM_TYPE, ...more.headers },
    body: JSON.stringify(document),
  };
}
