import { digest } from './identity.js';

/** The deepest nesting that is compared. It also stops a value that contains itself. */
export const DEEPEST = 256;

/**
 * Writes a parsed value as text that is the same for the same data, in whatever order its keys came.
 * Returns `undefined` if it is nested too deeply.
 */
export function canonical(value: unknown, depth = 0): string | undefined {
  // A length marks where text ends, for less than quoting it would cost.
  if (typeof value === 'string') return `"${value.length}:${value}`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (depth >= DEEPEST) return undefined;
  if (Array.isArray(value)) {
    let text = '[';
    for (const item of value) {
      const written = canonical(item, depth + 1);
      if (written === undefined) return undefined;
      text += `${written},`;
    }
    return `${text}]`;
  }
  // Parsers and validators also make bytes, dates and collections, which have no keys to tell them apart.
  if (value instanceof Uint8Array) return `<${digest(value)}>`;
  if (Symbol.iterator in value) return canonical([...(value as Iterable<unknown>)], depth + 1);
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === 'function') return canonical(toJSON.call(value), depth + 1);

  let text = '{';
  for (const name of sorted(Object.keys(value))) {
    const written = canonical((value as Record<string, unknown>)[name], depth + 1);
    if (written === undefined) return undefined;
    text += `${name.length}:${name}${written},`;
  }
  return `${text}}`;
}

/** Most objects have a few keys, which insertion puts in order before `sort` has set itself up. */
function sorted(names: string[]): string[] {
  if (names.length > 16) return names.sort();
  for (let next = 1; next < names.length; next++) {
    const name = names[next] as string;
    let at = next;
    for (; at > 0 && (names[at - 1] as string) > name; at--) names[at] = names[at - 1] as string;
    names[at] = name;
  }
  return names;
}
