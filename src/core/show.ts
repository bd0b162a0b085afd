const LONGEST = 60;

/** Names a bad value in a message. Objects are named by kind alone, as they may hold secrets. */
export function show(value: unknown): string {
  if (typeof value === 'string') {
    return JSON.stringify(value.length > LONGEST ? `${value.slice(0, LONGEST)}…` : value);
  }
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Promise) return 'a promise (await it first)';
  if (typeof value === 'object' && value !== null) return 'an object';
  return String(value);
}
