import { Refusal } from './errors.js';
import { statusOf } from './foreign-errors.js';
import { redact } from './loggable.js';
import { causesOf, messageOf, textOf } from './thrown.js';

/** An error as the database keeps it: enough to act on, and no request, headers or body. */
export interface StoredError {
  name: string;
  /** A URL in it has lost its credentials and its query. */
  message: string;
  code?: string | undefined;
  /** The HTTP status, if the error carried one. */
  status?: number | undefined;
  /** The step that it came from, if one did. */
  step?: string | undefined;
  /** Where it was made: the first ten `at` lines of its stack. */
  stack?: string | undefined;
  /** Its own cause, and so on, three deep. */
  cause?: StoredError | undefined;
}

const LONGEST_TEXT = 1000;
const MOST_FRAMES = 10;
const LONGEST_FRAME = 250;
const MOST_CAUSES = 3;
/** A stack begins with its message, which may be of any length, so only its end is searched. */
const SEARCHED_STACK = 20_000;

const FRAME = /^ {4}at .*/gm;

/** Reduces anything that was thrown to what is kept of it. */
export function storeError(error: unknown, step?: string): StoredError {
  const stored = causesOf(error)
    .slice(0, 1 + MOST_CAUSES)
    .reduceRight<StoredError | undefined>((cause, link) => storeLink(link, cause), undefined);
  return { ...(stored as StoredError), step };
}

/** An error with the stored one's fields, stack and causes. */
export function reviveError(stored: StoredError): Error {
  const { stack, cause, ...fields } = stored;
  const { name, message } = fields;
  const options = cause && { cause: reviveError(cause) };
  const error = name === 'Refusal' ? new Refusal(message, options) : new Error(message, options);
  error.stack = `${name}: ${message}${stack ? `\n${stack}` : ''}`;
  const known = Object.entries(fields).filter(([, value]) => value !== undefined);
  return Object.assign(error, Object.fromEntries(known));
}

function storeLink(error: unknown, cause: StoredError | undefined): StoredError {
  const clipped = (text: string | undefined): string | undefined =>
    text?.slice(0, LONGEST_TEXT) || undefined;
  return {
    name: clipped(textOf(error, 'name')) ?? 'Error',
    // A URL's credentials are known by the @ after them, so the search goes past what is kept.
    message: redact(messageOf(error).slice(0, 2 * LONGEST_TEXT)).slice(0, LONGEST_TEXT),
    code: clipped(textOf(error, 'code')),
    status: statusOf(error),
    stack: framesOf(error),
    cause,
  };
}

function framesOf(error: unknown): string | undefined {
  const frames = textOf(error, 'stack')?.slice(-SEARCHED_STACK).match(FRAME);
  return frames
    ?.slice(0, MOST_FRAMES)
    .map((frame) => frame.slice(0, LONGEST_FRAME))
    .join('\n');
}
