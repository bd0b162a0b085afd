import { KeyedMutex } from '../background/mutex.js';
import { messageOf } from '../core/thrown.js';
import { sqlStateOf } from './errors.js';
import { applyMigrations, installedVersion, isCurrent, migrationNeeded } from './migrations.js';
import type { Work } from './transaction.js';
import type { DatabaseEvents, Queryable, Schema, Transaction } from './types.js';

export interface MigratorOptions {
  mode: 'auto' | 'verify';
  /** Runs a transaction that does not wait for the pool, which callers in transactions may have filled. */
  aside<Result>(work: Work<Result>): Promise<Result>;
  onMigrated(event: DatabaseEvents['migrated']): void;
}

const INSUFFICIENT_PRIVILEGE = '42501';

/** Remembers which features' tables are ready, and makes the others so. */
export class Migrator {
  private readonly ready = new Set<Schema>();
  private readonly running = new Map<Schema, Promise<void>>();
  private readonly mutex = new KeyedMutex<Schema>();

  constructor(private readonly options: MigratorOptions) {}

  isReady(schema: Schema): boolean {
    return this.ready.has(schema);
  }

  /** Reads the version through `reader`, and migrates in a transaction of its own. */
  async ensure(reader: Queryable, schema: Schema): Promise<void> {
    if (await this.isNeeded(reader, schema)) {
      const running = this.running.get(schema) ?? this.migrate(schema);
      this.running.set(schema, running);
      await running;
    }
    this.ready.add(schema);
  }

  /** Migrates inside `tx`, for an engine with no second connection. It counts only if `tx` commits. */
  ensureInside(tx: Transaction, schema: Schema): Promise<void> {
    // Callers that share the transaction share its lock too, so they must go one at a time here.
    return this.mutex.run(schema, async () => {
      if (await this.isNeeded(tx, schema)) await this.apply(tx, schema);
      tx.afterCommit(() => this.ready.add(schema));
    });
  }

  private async isNeeded(reader: Queryable, schema: Schema): Promise<boolean> {
    const version = await installedVersion(reader, schema);
    if (isCurrent(schema, version)) return false;
    if (this.options.mode === 'auto') return true;
    throw migrationNeeded(
      schema,
      `they are at ${version}, and migrate is 'verify'. Apply the SQL of migrationSql(schema, ${version}), or open the database once with migrate: 'auto'.`,
    );
  }

  private migrate(schema: Schema): Promise<void> {
    const done = this.options.aside((tx) => this.apply(tx, schema));
    return done.finally(() => this.running.delete(schema));
  }

  private async apply(tx: Transaction, schema: Schema): Promise<void> {
    const from = await applyMigrations(tx, schema).catch((error) => {
      if (sqlStateOf(error) !== INSUFFICIENT_PRIVILEGE) throw error;
      throw migrationNeeded(
        schema,
        `this role may not do that (${messageOf(error)}). Apply the SQL of migrationSql(schema, from) as one that may, or run trysail migrate.`,
        error,
      );
    });
    const event = { feature: schema.feature, from, to: schema.migrations.length };
    if (from < event.to) tx.afterCommit(() => this.options.onMigrated(event));
  }
}
