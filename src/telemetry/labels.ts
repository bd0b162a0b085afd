import { textOf } from '../core/thrown.js';

/** What the semantic conventions call a value outside the known set. */
export const OTHER = '_OTHER';

const LONGEST = 100;
const MOST_VALUES = 100;
const ERROR_NAME = /^[A-Za-z][\w.]{0,63}$|^\d[0-9A-Z]{4}$/;

/** Keeps labels bounded where users choose the text, as with a step named after an order. */
export class Labels {
  private readonly seen = new Map<string, Set<string>>();

  /** The value itself while `label` has had at most 100, and after that `_OTHER`. */
  bound(label: string, value: string): string {
    const known = this.seen.get(label) ?? new Set();
    if (known.has(value)) return value;
    if (known.size >= MOST_VALUES || value.length > LONGEST) return OTHER;
    this.seen.set(label, known.add(value));
    return value;
  }

  /** An error's code, or else its class. Never its message, which may hold anything. */
  errorType(error: unknown): string {
    const names = [textOf(error, 'code'), textOf(error, 'name')];
    return this.bound('error.type', names.find((name) => name && ERROR_NAME.test(name)) ?? OTHER);
  }
}
