import { fieldOf } from '../../core/thrown.js';

export interface Rows {
  rows: unknown[];
  rowCount?: number | null | undefined;
}

/**
 * Runs SQL in a joined transaction. An ORM reads the rows in its own way, or as the user has told it
 * to, so what Trysail sends through one returns only `text` columns.
 */
export type RunSql = (text: string, values: unknown[]) => Promise<Rows>;

/** How to join one library's transactions. */
export interface Adapter<Handle> {
  /** Completes "was given … outside one". */
  name: string;
  advice: string;
  /** Whether this is one of the library's handles, in a transaction or not. */
  recognises(handle: object): boolean;
  /** Throws `outside()`, now or at a later statement, if the handle is not in its transaction. */
  join(handle: Handle, outside: () => Error): RunSql;
}

export const hasMethods = (handle: unknown, ...names: string[]): boolean =>
  names.every((name) => typeof fieldOf(handle, name) === 'function');
