import { LRUCache } from 'lru-cache';
import type { Environment } from '../../core/environment.js';
import { readJson, writeJson } from '../../core/json.js';
import { flag, unchecked } from '../../core/options.js';
import type { StoreGate } from '../../core/shared-store.js';
import type { CacheSettings } from './options.js';
import { snapshot } from './snapshot.js';
import { type CacheStore, storedEntryRule, versionRule } from './store.js';

/** A value, and when it was stored by this process's clock. */
export interface Entry {
  readonly value: unknown;
  readonly storedAt: number;
}

/** What a look-up found. `version` is set when a shared store answered. */
export interface Lookup {
  readonly entry: Entry | undefined;
  readonly version?: string;
}

const LARGEST_SHARED_VALUE = 16 * 1024 * 1024;

/** Where a cache keeps its values: in the shared store while that works, and otherwise in memory. */
export class Entries {
  readonly local: LRUCache<string, Entry>;
  /** Keys that were invalidated while the store was down, and must be invalidated there still. */
  private readonly owed = new Set<string>();
  private warnedOfSize = false;

  constructor(
    private readonly name: string,
    private readonly environment: Environment,
    readonly gate: StoreGate,
    public settings: CacheSettings,
  ) {
    this.local = new LRUCache({ maxSize: settings.maxBytes });
  }

  /** Gives `undefined` if the store failed and `onStoreFailure` is `'reject'`. It never rejects. */
  read(key: string): Lookup | Promise<Lookup | undefined> {
    const { store } = this.settings;
    return store ? this.askStore(store, key) : { entry: this.local.get(key) };
  }

  private askStore(store: CacheStore, key: string): Promise<Lookup | undefined> {
    const { storeTimeout, onStoreFailure } = this.settings;
    return this.gate
      .ask(storeTimeout, () => this.readShared(store, key), unchecked<Lookup>)
      .then(
        (lookup) =>
          lookup ?? (onStoreFailure === 'local' ? { entry: this.local.get(key) } : undefined),
      );
  }

  /** The value as every reader will see it, and the function that stores it unless the key has changed. */
  prepare(
    key: string,
    value: unknown,
  ): { value: unknown; save: (lookup: Lookup) => boolean | Promise<boolean> } {
    const { store, storeTimeout } = this.settings;
    const json =
      store && writeJson(value, `The value for cache "${this.name}"`, LARGEST_SHARED_VALUE);
    const { value: shown, bytes } = snapshot(store ? readJson(json) : value);
    const save = ({ version }: Lookup): boolean | Promise<boolean> => {
      if (store === undefined || version === undefined) {
        this.keepLocally(key, shown, bytes + key.length);
        return store === undefined;
      }
      // No JSON is empty, so empty text can stand for `undefined`.
      const write = (): Promise<boolean> =>
        store.writeEntry(this.name, key, json ?? '', this.keepFor, version);
      return this.gate.insist(storeTimeout, write, flag).then(Boolean);
    };
    return { value: shown, save };
  }

  /** Returns false if the store could not be told. It will be, before this instance next reads it. */
  async invalidate(key: string): Promise<boolean> {
    const { store, storeTimeout, maxEntries } = this.settings;
    this.local.delete(key);
    if (store === undefined) return true;
    const invalidate = (): Promise<string> => store.invalidateEntry(this.name, key, this.keepFor);
    if ((await this.gate.insist(storeTimeout, invalidate, versionRule)) !== undefined) return true;
    if (this.owed.size >= maxEntries) throw this.gate.rejection();
    this.owed.add(key);
    return false;
  }

  private keepLocally(key: string, value: unknown, size: number): void {
    const { clock, logger } = this.environment;
    const { maxEntries, maxBytes } = this.settings;
    this.local.set(key, { value, storedAt: clock.now() }, { size });
    // The library's own `max` would make an empty cache reserve room for a full one.
    if (this.local.size > maxEntries) this.local.pop();
    if (size <= maxBytes || this.warnedOfSize) return;
    this.warnedOfSize = true;
    logger.warn(
      { policy: this.name, size, maxBytes },
      'A value is too large to cache. Raise maxBytes.',
    );
  }

  /** Long enough for any stale use, and for an invalidation to outlast the loads that it must beat. */
  private get keepFor(): number {
    const { ttl, staleIfError, staleWhileRevalidate, loadTimeout, storeTimeout } = this.settings;
    return Math.ceil(
      Math.max(ttl + Math.max(staleIfError, staleWhileRevalidate), loadTimeout + 2 * storeTimeout),
    );
  }

  private async readShared(store: CacheStore, key: string): Promise<Lookup> {
    if (this.owed.size > 0) await this.payOwed(store);
    const answer = await store.readEntry(this.name, key);
    const { found, version } = storedEntryRule(answer, 'The answer of readEntry');
    // What was kept here during an outage would miss other instances' invalidations.
    if (this.local.size > 0) this.local.clear();
    const entry = found && {
      // Parsed for this caller alone, so it needs no snapshot.
      value: readJson(found.json || undefined),
      storedAt: this.environment.clock.now() - found.age,
    };
    return { entry, version };
  }

  private async payOwed(store: CacheStore): Promise<void> {
    const pay = async (key: string): Promise<void> => {
      await store.invalidateEntry(this.name, key, this.keepFor);
      this.owed.delete(key);
    };
    await Promise.all([...this.owed].map(pay));
  }
}
