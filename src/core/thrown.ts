import { show } from './show.js';

/** How far a chain of causes is followed. It may be endless, or lead back to itself. */
const DEEPEST_CAUSE = 8;
const MOST_LISTED = 10;

/**
 * Reads a field of anything that was thrown, following `path` inward. A value that has no such field,
 * or whose getter throws, gives `undefined`.
 */
export function fieldOf(thrown: unknown, ...path: PropertyKey[]): unknown {
  try {
    let value = thrown;
    for (const name of path) value = (value as Record<PropertyKey, unknown> | undefined)?.[name];
    return value;
  } catch {
    return undefined;
  }
}

/** The same for a field that must be text. */
export function textOf(thrown: unknown, ...path: PropertyKey[]): string | undefined {
  const value = fieldOf(thrown, ...path);
  return typeof value === 'string' ? value : undefined;
}

/** `instanceof` for anything that was thrown: the operator itself throws on a revoked proxy. */
export function isInstance<Instance>(
  thrown: unknown,
  Class: abstract new (...parts: never[]) => Instance,
): thrown is Instance {
  try {
    return thrown instanceof Class;
  } catch {
    return false;
  }
}

/** What was thrown, then its `cause`, then the cause of that. */
export function causesOf(thrown: unknown): unknown[] {
  const chain = [thrown];
  try {
    for (let link = (thrown as Error)?.cause; link != null; link = (link as Error).cause) {
      if (chain.includes(link) || chain.push(link) > DEEPEST_CAUSE) break;
    }
  } catch {
    // A cause that cannot be read ends the chain.
  }
  return chain;
}

/** The message of anything that was thrown. It is always text, and reading it never throws. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown === 'string') return thrown;
  try {
    const message = fieldOf(thrown, 'message');
    // A failed validation, as in NestJS, has a message for each field.
    const listed = Array.isArray(message) ? message.slice(0, MOST_LISTED) : [message];
    const written = listed.filter((part) => typeof part === 'string').join('; ');
    return written || answerIn(thrown) || textOf(thrown, 'name') || show(thrown);
  } catch {
    return 'an object';
  }
}

/** A thrown `Response` has no message. Its path and query may hold secrets, so only its origin is told. */
function answerIn(thrown: unknown): string | undefined {
  if (fieldOf(thrown, Symbol.toStringTag) !== 'Response') return undefined;
  const { status, url } = thrown as Response;
  return `${url ? new URL(url).origin : 'A server'} answered ${status}.`;
}
