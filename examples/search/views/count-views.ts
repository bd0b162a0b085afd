/** Views by page id, or `undefined` when they cannot be had just now. */
export type CountViews = (ids: string[]) => Promise<Record<string, number> | undefined>;
