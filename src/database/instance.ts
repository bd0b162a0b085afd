import type { Loop } from '../background/loop.js';
import { Emitter } from '../core/emitter.js';
import type { TransactionSettings } from './begin.js';
import { reportCircuits } from './circuits.js';
import { ReentryGuard } from './embedded/reentry.js';
import { startVacuum } from './embedded/vacuum.js';
import type { DatabaseError } from './errors.js';
import { Migrator } from './migrator.js';
import type { PoolSettings } from './pool.js';
import { type Driver, Pools, type Route } from './pools.js';
import type { Encode } from './request.js';
import type { Host } from './transaction.js';
import type { Database, DatabaseEvents, DatabaseStats, Schema, Transaction } from './types.js';
import { WakeUps } from './wake-ups.js';

export interface DatabaseSettings extends PoolSettings {
  migrate: 'auto' | 'verify';
  closeTimeout: number;
}

/** A migration may take long and wait for others, but one that freezes must not hold the lock for good. */
const MIGRATING: TransactionSettings = {
  isolation: 'read committed',
  lockTimeout: 0,
  statementTimeout: 0,
  idleTimeout: 30_000,
};

/** All that an open database has one of, whichever route its work takes to a connection. */
export class Instance implements Host {
  /** The database as its user has it. */
  readonly database: Database;
  readonly encode: Encode;
  readonly pools: Pools;
  readonly events: Emitter<DatabaseEvents>;
  readonly migrator: Migrator;
  readonly wakeUps: WakeUps;
  readonly reentry: ReentryGuard | undefined;
  readonly counts = { commits: 0, rollbacks: 0, unknownCommits: 0, disconnections: 0 };
  private readonly vacuum: Loop | undefined;
  private readonly stopReporting: () => void;
  private closing: Promise<void> | undefined;

  constructor(
    driver: Driver,
    readonly settings: DatabaseSettings,
    databaseOn: (instance: Instance, route: Route) => Database,
  ) {
    const { clock, logger } = settings;
    const isEmbedded = settings.engine === 'embedded';
    this.encode = driver.encode;
    this.events = new Emitter(logger);
    this.pools = new Pools(driver, settings, (error) => this.lost(error));
    this.database = databaseOn(this, this.pools.routeFor('user'));
    const upkeep = databaseOn(this, this.pools.routeFor('upkeep'));
    this.reentry = isEmbedded ? new ReentryGuard() : undefined;
    this.vacuum = isEmbedded ? startVacuum(upkeep, { clock, logger }) : undefined;
    const remote = isEmbedded ? undefined : { db: upkeep, server: this.pools.server };
    this.wakeUps = new WakeUps(remote, { clock, logger });
    this.migrator = new Migrator({
      mode: settings.migrate,
      aside: (work) =>
        this.pools.aside((route) => databaseOn(this, route).transaction(work, MIGRATING)),
      onMigrated: (event) => this.events.emit('migrated', event),
    });
    this.stopReporting = reportCircuits(upkeep, { clock, logger });
  }

  async ensureWithin(tx: Transaction, schema: Schema): Promise<void> {
    if (this.migrator.isReady(schema)) return;
    if (this.settings.engine === 'postgres') await this.migrator.ensure(tx, schema);
    else await this.migrator.ensureInside(tx, schema);
  }

  stats(): DatabaseStats {
    const { size, pool } = this.pools.main;
    return {
      engine: this.settings.engine,
      maxConnections: size,
      connections: pool.totalCount,
      idleConnections: pool.idleCount,
      waiting: this.pools.waiting,
      ...this.counts,
    };
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    this.stopReporting();
    const { clock, closeTimeout, logger } = this.settings;
    const limit = clock.setTimer(() => {
      logger.warn(
        { closeTimeout },
        'The database is closing, and has cut off the work still in progress.',
      );
      this.pools.interrupt();
    }, closeTimeout);
    await this.vacuum?.stop();
    await this.wakeUps.close();
    await this.pools.drain();
    limit.cancel();
    await this.pools.close();
  }

  private lost(error: DatabaseError): void {
    this.counts.disconnections++;
    this.events.emit('disconnected', { error });
    const { logger } = this.settings;
    logger.warn({ err: error }, 'A database connection broke, and will be replaced.');
  }
}
