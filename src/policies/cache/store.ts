import { rule } from '../../core/options.js';

/** What a shared store holds for one key. */
export interface StoredEntry {
  /** The value as JSON, and its age in milliseconds by the store's time. Absent if there is none. */
  readonly found: { readonly json: string; readonly age: number } | undefined;
  /** Changes with every write and invalidation of the key, and never goes back to an earlier one. */
  readonly version: string;
}

/** Cache entries that instances share. `redisStore` from `trysail/redis` is one. */
export interface CacheStore {
  readEntry(cache: string, key: string): Promise<StoredEntry>;
  /**
   * Stores `json` for `keepFor` milliseconds if the key is still at `version`, and says whether it
   * did. That check is how an invalidation on one instance beats a load in flight on another.
   */
  writeEntry(
    cache: string,
    key: string,
    json: string,
    keepFor: number,
    version: string,
  ): Promise<boolean>;
  /** Drops the value, and returns the key's new version, which lasts for at least `keepFor` milliseconds. */
  invalidateEntry(cache: string, key: string, keepFor: number): Promise<string>;
}

export const versionRule = rule<string>(
  'a version, as text',
  (answer) => typeof answer === 'string',
);

export const storedEntryRule = rule<StoredEntry>('{ found, version }', (answer) => {
  const { found, version } = (answer ?? {}) as Partial<StoredEntry>;
  const isWhole = !found || (typeof found.json === 'string' && Number.isFinite(found.age));
  return typeof version === 'string' && isWhole;
});
