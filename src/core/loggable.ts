import { causesOf, fieldOf, messageOf, textOf } from './thrown.js';

const LONGEST_TEXT = 4000;
/** What a copy keeps beside the message, the stack and the cause. */
const FACTS = [
  'code',
  'status',
  'statusCode',
  'outcome',
  'policy',
  'retryAfter',
  'requestId',
  'table',
  'constraint',
];

/** These quote a row or a statement: pg's errors have the first three, and ORMs' the rest. */
const USERS_DATA = ['detail', 'where', 'internalQuery', 'query', 'sql', 'params', 'parameters'];

/** Hides what errors' messages are known to quote: a URL's credentials and query, and Drizzle's parameters. */
export function redact(text: string): string {
  return text
    .replace(/(?<=\nparams: ).+/s, '…')
    .replace(/:\/\/\S+/g, (url) => url.replace(/^:\/\/[^/?#]*@/, '://').replace(/\?.*/, '?…'));
}

/**
 * What was thrown, fit for a log. A logger prints every field, and an SDK's error holds its whole
 * request, credentials and all. So any error that is not small and flat is replaced by a copy that is.
 */
export function loggable(thrown: unknown): unknown {
  const chain = causesOf(thrown);
  if (chain.every(isSmallAndFlat) && fieldOf(chain.at(-1), 'cause') == null) return thrown;
  return chain.reduceRight<Error | undefined>((cause, link) => copyOf(link, cause), undefined);
}

const tidy = (text: string): string => redact(text.slice(0, LONGEST_TEXT));

const isSafe = (value: unknown): boolean =>
  typeof value === 'string' ? tidy(value) === value : Object(value) !== value;

function isSmallAndFlat(link: unknown): boolean {
  if (Object(link) !== link) return isSafe(link);
  try {
    const { cause: _cause, ...fields } = link as Error;
    const { name, message } = link as Error;
    if (USERS_DATA.some((field) => fieldOf(link, field) !== undefined)) return false;
    return [name, message, ...Object.values(fields)].every(isSafe);
  } catch {
    return false;
  }
}

function copyOf(link: unknown, cause: Error | undefined): Error {
  const copy = new Error(tidy(messageOf(link)), cause && { cause });
  const name = tidy(textOf(link, 'name') ?? 'Error');
  const frames =
    textOf(link, 'stack')
      ?.slice(-LONGEST_TEXT)
      .match(/^ +at .*/gm) ?? [];
  Object.defineProperty(copy, 'name', { value: name, writable: true, configurable: true });
  copy.stack = [`${name}: ${copy.message}`, ...frames].join('\n');
  for (const fact of FACTS) {
    const value = fieldOf(link, fact);
    if (value !== undefined && isSafe(value)) Reflect.set(copy, fact, value);
  }
  return copy;
}
