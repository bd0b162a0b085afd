import { integer, optional, rule, withDefault } from '../core/options.js';

/** Which part of a list to read. */
export interface PageOptions {
  /** The `next` of the page before. Default: start at the first. */
  after?: string | undefined;
  /** From 1 to 1,000. Default: 100. */
  limit?: number | undefined;
}

/** Part of a list. `next` is set if there is more. */
export interface Page<Item> {
  items: Item[];
  next: string | undefined;
}

/** The rule for a page's `limit`, without its default. */
export const pageSizeRule = integer(1, 1000);

export const limitRule = withDefault(pageSizeRule, 100);

/** The rule for a row's number, which is text because it is a `bigint`. It may be a page's `next`. */
export const rowIdRule = optional(
  rule<string>(
    'a whole number as text, as a list gives it',
    (value) => typeof value === 'string' && /^\d{1,18}$/.test(value),
  ),
);

/** Above every row's number, so that a list of the newest starts here. */
export const ABOVE_ALL_IDS = String(2n ** 63n - 1n);

/** Makes a page from a query that asked for one row more than `limit`. */
export function pageOf<Item>(
  rows: Item[],
  limit: number,
  placeOf: (item: Item) => string,
): Page<Item> {
  const items = rows.slice(0, limit);
  return { items, next: rows.length > limit ? placeOf(items.at(-1) as Item) : undefined };
}
