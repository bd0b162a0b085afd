import type { Pool } from 'pg';
import type { Loop } from '../background/loop.js';
import { Emitter } from '../core/emitter.js';
import { notify } from '../core/guard.js';
import { callback } from '../core/options.js';
import { readTransactionOptions, type TransactionSettings } from './begin.js';
import { reportCircuits } from './circuits.js';
import type { Connection, Reply } from './connection.js';
import { ReentryGuard } from './embedded/reentry.js';
import { startVacuum } from './embedded/vacuum.js';
import type { DatabaseError } from './errors.js';
import { leftOpen, recoverFrom } from './failed-query.js';
import { Handover } from './handover.js';
import { Migrator } from './migrator.js';
import { isOwnQuery } from './parsers.js';
import { expirePlans } from './plans.js';
import { Connections, type PoolSettings } from './pool.js';
import { type Encode, toRequest, toResult } from './request.js';
import { type Committed, type Plan, runTransaction } from './run-transaction.js';
import { COMMIT, type Ending } from './session.js';
import { READ_COMMITTED } from './sql.js';
import type { Host, Work } from './transaction.js';
import type {
  AnyRow,
  Database,
  DatabaseEvents,
  DatabaseStats,
  QueryResult,
  Schema,
  Sql,
  Transaction,
  TransactionOptions,
} from './types.js';
import { WakeUps } from './wake-ups.js';

/** A pool, and what to do once it is no longer needed. Without `close`, it is the user's. */
export interface Driver {
  pool: Pool;
  encode: Encode;
  close?(): Promise<void>;
}

export interface DatabaseSettings extends PoolSettings {
  migrate: 'auto' | 'verify';
}

/** A migration may take long and wait for others, but one that freezes must not hold the lock for good. */
const MIGRATING: TransactionSettings = {
  isolation: 'read committed',
  lockTimeout: 0,
  statementTimeout: 0,
  idleTimeout: 30_000,
};

const workRule = callback();

/** Both engines: the embedded one is a pool of one connection, over a socket in memory. */
export class PooledDatabase implements Database {
  readonly engine: Database['engine'];
  // Private in earnest, so that logging a database never prints its address and password.
  readonly #driver: Driver;
  readonly #settings: DatabaseSettings;
  readonly #connections: Connections;
  readonly #events: Emitter<DatabaseEvents>;
  readonly #migrator: Migrator;
  readonly #wakeUps: WakeUps;
  readonly #reentry: ReentryGuard | undefined;
  readonly #host: Host;
  readonly #handover = new Handover();
  readonly #counts = { commits: 0, rollbacks: 0, unknownCommits: 0, disconnections: 0 };
  readonly #vacuum: Loop | undefined;
  readonly #stopReporting: (() => void) | undefined;
  #closing: Promise<void> | undefined;

  constructor(driver: Driver, settings: DatabaseSettings, isSibling = false) {
    const { engine, clock, logger } = settings;
    this.engine = engine;
    this.#driver = driver;
    this.#settings = settings;
    this.#events = new Emitter(logger);
    const connections = new Connections(driver.pool, settings, (error) => this.#lost(error));
    this.#connections = connections;
    this.#reentry = engine === 'embedded' ? new ReentryGuard() : undefined;
    this.#vacuum = engine === 'embedded' ? startVacuum(this, { clock, logger }) : undefined;
    const remote = engine === 'postgres' ? { db: this, connections } : undefined;
    this.#wakeUps = new WakeUps(remote, { clock, logger });
    this.#migrator = new Migrator({
      mode: settings.migrate,
      aside: (work) => this.#runAside(work),
      onMigrated: (event) => this.#events.emit('migrated', event),
    });
    this.#host = {
      database: this,
      encode: driver.encode,
      ensureWithin: (tx, schema) => this.#ensureWithin(tx, schema),
    };
    this.#stopReporting = isSibling ? undefined : reportCircuits(this, { clock, logger });
  }

  async query<Row = AnyRow>(sql: Sql, values?: readonly unknown[]): Promise<QueryResult<Row>> {
    const request = toRequest(sql, values, this.#driver.encode);
    this.#reentry?.check();
    const connection = await this.#connections.acquire();
    expirePlans(connection, this.#settings.clock);
    if (!(connection.readsCommitted && connection.syncsCommits) && isOwnQuery(request.text)) {
      // Settings for a transaction leave the session as it was, and hold behind a pooler too.
      const plan = this.#plan(connection, READ_COMMITTED, COMMIT);
      return (await runTransaction(plan, (tx) => tx.query<Row>(sql, values))).result;
    }
    let reply: Reply;
    try {
      reply = await connection.send(request);
      if (!connection.idle) throw leftOpen();
    } catch (error) {
      throw await recoverFrom(error, connection, this.#connections);
    }
    this.#connections.release(connection);
    return toResult(reply);
  }

  async transaction<Result>(work: Work<Result>, options?: TransactionOptions): Promise<Result> {
    const { result, hooks } = await this.transactionEndedBy(COMMIT, work, options);
    for (const hook of hooks) notify(this.#settings.logger, 'afterCommit', hook);
    return result;
  }

  /** For two-phase commit: a transaction with another ending than COMMIT, whose hooks are the caller's to run. */
  async transactionEndedBy<Result>(
    ending: Ending,
    work: Work<Result>,
    options?: TransactionOptions,
  ): Promise<Committed<Result>> {
    workRule(work, 'transaction: its first argument');
    const settings = readTransactionOptions(options);
    settings.signal?.throwIfAborted();
    this.#reentry?.check();
    const inherited = this.#handover.take();
    const connection = inherited?.connection ?? (await this.#connections.acquire(settings.signal));
    expirePlans(connection, this.#settings.clock);
    const plan = this.#plan(connection, settings, ending, inherited?.committing);
    return await runTransaction(plan, this.#reentry?.around(work) ?? work);
  }

  /** The same server through a second pool, for work that this one's users may all be waiting for. */
  sibling(): PooledDatabase {
    const pool = this.#connections.copyPool();
    const driver = { pool, encode: this.#driver.encode, close: () => pool.end() };
    return new PooledDatabase(driver, this.#settings, true);
  }

  async ensure(schema: Schema): Promise<void> {
    if (this.#migrator.isReady(schema)) return;
    if (this.engine === 'postgres') await this.#migrator.ensure(this, schema);
    else await this.transaction((tx) => tx.ensure(schema));
  }

  notify(channel: string): void {
    this.#wakeUps.notify(channel);
  }

  listen(channel: string, wake: () => void): () => void {
    return this.#wakeUps.listen(channel, wake);
  }

  on<Name extends keyof DatabaseEvents>(
    name: Name,
    listener: (event: DatabaseEvents[Name]) => unknown,
  ): () => void {
    return this.#events.on(name, listener);
  }

  stats(): DatabaseStats {
    const { pool } = this.#driver;
    return {
      engine: this.engine,
      maxConnections: pool.options.max,
      connections: pool.totalCount,
      idleConnections: pool.idleCount,
      waiting: this.#connections.waiting,
      ...this.#counts,
    };
  }

  async close(): Promise<void> {
    this.#reentry?.check();
    await (this.#closing ??= this.#shutDown());
  }

  async #shutDown(): Promise<void> {
    this.#stopReporting?.();
    await this.#vacuum?.stop();
    await this.#wakeUps.close();
    await this.#connections.close();
    if (this.#driver.close) await this.#driver.close();
    else this.#connections.handBack();
  }

  #plan(
    connection: Connection,
    settings: TransactionSettings,
    ending: Ending,
    behind?: Promise<unknown>,
  ): Plan {
    return {
      connection,
      settings,
      ending,
      host: this.#host,
      clock: this.#settings.clock,
      behind,
      counts: this.#counts,
      release: () => this.#connections.release(connection),
      handOver: (follower, committing) =>
        this.#mayKeep(connection) && this.#handover.offer({ connection, committing }, follower),
      discard: (reason) => this.#connections.discard(connection, reason),
    };
  }

  /** A pooler may give the server's connection to someone else as soon as a COMMIT is answered. */
  #mayKeep({ backend, broken }: Connection): boolean {
    const wanted = this.#connections.waiting > 0 || this.#driver.pool.waitingCount > 0;
    const direct = this.engine === 'postgres' && backend !== undefined;
    return direct && broken === undefined && !wanted && !this.#closing;
  }

  async #runAside<Result>(work: Work<Result>): Promise<Result> {
    const sibling = this.sibling();
    try {
      return await sibling.transaction(work, MIGRATING);
    } finally {
      await sibling.close();
    }
  }

  async #ensureWithin(tx: Transaction, schema: Schema): Promise<void> {
    if (this.#migrator.isReady(schema)) return;
    if (this.engine === 'postgres') await this.#migrator.ensure(tx, schema);
    else await this.#migrator.ensureInside(tx, schema);
  }

  #lost(error: DatabaseError): void {
    this.#counts.disconnections++;
    this.#events.emit('disconnected', { error });
    const { logger } = this.#settings;
    logger.warn({ err: error }, 'A database connection broke, and will be replaced.');
  }
}
