import type { Pool, PoolClient } from 'pg';
import type { Loop } from '../background/loop.js';
import type { Clock } from '../core/clock.js';
import { formatDuration } from '../core/duration.js';
import type { Logger } from '../core/logger.js';
import { within } from '../core/within.js';
import { AcquireQueue } from './acquire-queue.js';
import { cancelStatement } from './cancel.js';
import { Connection, type RawClient, unavailable } from './connection.js';
import { DatabaseError } from './errors.js';
import { adjustSession, READ_SETTINGS, type ServerSettings } from './server-settings.js';
import { startWatchdog } from './watchdog.js';

export interface PoolSettings {
  engine: 'postgres' | 'embedded';
  /** Whether the pool is the user's, whose sessions must be left as they are. */
  borrowed: boolean;
  prepare: boolean | undefined;
  connectTimeout: number;
  acquireTimeout: number;
  clock: Clock;
  logger: Logger;
}

const ignore = (): void => {};

/** Lends out the clients of a `pg` pool as connections, with every wait bounded. */
export class Connections {
  private readonly known = new WeakMap<object, Connection>();
  private readonly inUse = new Set<Connection>();
  private readonly queue: AcquireQueue;
  private readonly watchdog: Loop | undefined;
  private closed = false;

  constructor(
    readonly pool: Pool,
    private readonly settings: PoolSettings,
    private readonly onLost: (error: DatabaseError) => void,
    /** Connections that are all held this long while others wait are taken back. By default, those who wait fail. */
    private readonly evictAfter?: number,
  ) {
    const { clock, logger } = settings;
    this.queue = new AcquireQueue(this.size, evictAfter ?? settings.acquireTimeout, clock, () =>
      this.stalled(),
    );
    // The pool repeats each idle client's error, and an 'error' that nobody hears ends the process.
    pool.on('error', ignore);
    if (settings.engine === 'embedded') return;
    this.watchdog = startWatchdog({
      watched: this.inUse,
      probe: (work) => this.probe(work),
      interval: settings.connectTimeout / 2,
      clock,
      logger,
    });
  }

  get size(): number {
    return this.pool.options.max;
  }

  get isWanted(): boolean {
    return this.closed || this.waiting > 0 || this.pool.waitingCount > 0;
  }

  get waiting(): number {
    return this.queue.waiting;
  }

  async acquire(signal?: AbortSignal): Promise<Connection> {
    if (this.closed) throw closedError();
    const admitted = this.queue.enter(signal);
    if (admitted) await admitted;
    let connection: Connection | undefined;
    try {
      const client = await this.checkOut();
      const met = this.known.get(client);
      connection = met ?? new Connection(client, this.onLost);
      this.inUse.add(connection);
      if (!met) await this.meet(connection);
      return connection;
    } catch (cause) {
      const failure = (): unknown => unavailable('Could not connect to the database', cause);
      // With no connection left to wait for, those in the queue would each wait out the same failure.
      if (this.inUse.size === 0) this.queue.rejectWaiting(failure);
      if (connection) this.discard(connection, cause);
      else this.queue.leave();
      throw failure();
    }
  }

  release(connection: Connection): void {
    const { onRelease } = connection;
    connection.onBreak = connection.onRelease = undefined;
    this.inUse.delete(connection);
    const broken = connection.broken !== undefined;
    if (broken) connection.socket.destroy();
    (connection.client as unknown as PoolClient).release(broken || connection.unwanted);
    this.queue.leave();
    onRelease?.();
  }

  /** Ends a connection whatever it is doing. The server rolls back its transaction. */
  discard(connection: Connection, reason: unknown): void {
    const running = connection.busy && this.settings.engine === 'postgres';
    connection.fail(reason);
    if (!running) return this.release(connection);
    const cancelled = cancelStatement(connection.client, () => this.newClient());
    void cancelled.then(() => this.release(connection));
  }

  /** A connection beside the pool, for work that must not wait for it or would hold it for good. */
  async openAside(): Promise<Connection> {
    const { options } = this.pool as unknown as PoolInternals;
    const client = this.newClient();
    const connection = new Connection(client, ignore);
    try {
      await this.inTime(client.connect());
      // The user's own set-up, such as SET ROLE, applies here too.
      await options.onConnect?.(client);
      this.pool.emit('connect', client);
    } catch (cause) {
      this.closeAside(connection);
      throw unavailable('Could not connect to the database', cause);
    }
    this.inUse.add(connection);
    return connection;
  }

  closeAside(connection: Connection): void {
    const clean = connection.broken === undefined && !connection.busy;
    this.inUse.delete(connection);
    connection.fail(closedError());
    // The goodbye is written at once, and a hung server would never close its end.
    if (clean) connection.client.end(ignore);
    connection.socket.destroy();
  }

  /** An empty pool with the same address, login and set-up. */
  copyPool(max: number): Pool {
    const { options } = this.pool;
    const Maker = this.pool.constructor as typeof Pool;
    // The password is hidden from a spread.
    const copy = new Maker({
      ...options,
      password: options.password,
      min: 0,
      max,
      allowExitOnIdle: true,
    });
    return copy.on('connect', (client) => this.pool.emit('connect', client));
  }

  /** Learns how a new connection is set up. `shared` says whether the user's own work will use it too. */
  async meet(connection: Connection, shared = this.settings.borrowed): Promise<void> {
    const found: ServerSettings = (await connection.send({ text: READ_SETTINGS })).rows[0];
    connection.readOnly = found.transaction_read_only === 'on';
    connection.readsCommitted = found.transaction_isolation === 'read committed';
    connection.syncsCommits = found.synchronous_commit !== 'off';
    // A pooler makes up the process id that it gives at login.
    const direct = Number(found.pid) === connection.client.processID;
    if (direct) connection.backend = connection.client.processID;
    if (!shared) await adjustSession(connection, found);
    connection.pooled = !direct && this.settings.engine === 'postgres';
    connection.prepares = this.settings.prepare ?? !connection.pooled;
    this.known.set(connection.client, connection);
  }

  /** Refuses new work, and waits for the connections in use. */
  async close(): Promise<void> {
    this.closed = true;
    await this.queue.emptied();
    await this.watchdog?.stop();
  }

  /** Stops listening to a pool that its owner goes on using. */
  handBack(): void {
    this.pool.off('error', ignore);
  }

  /** Fails a connection under its holder, who gives it back as usual. */
  private interrupt(connection: Connection, reason: unknown): void {
    if (connection.busy && this.settings.engine === 'postgres') {
      void cancelStatement(connection.client, () => this.newClient());
    }
    connection.fail(reason);
  }

  /** The holders are probably waiting for each other, or for a lock. */
  private stalled(): void {
    const { acquireTimeout } = this.settings;
    if (this.evictAfter === undefined) {
      const advice =
        'Look for transactions that stay open, or that use db where they should use tx';
      const what = `None of the ${this.size} database connections came free in ${formatDuration(acquireTimeout)}`;
      return this.queue.rejectWaiting(() => unavailable(`${what}. ${advice}`));
    }
    const what = `Upkeep was cancelled, having kept other upkeep waiting for ${formatDuration(this.evictAfter)}`;
    for (const connection of this.inUse) this.interrupt(connection, unavailable(what));
  }

  private newClient(): RawClient {
    const { Client, options } = this.pool as unknown as PoolInternals;
    return new Client(options);
  }

  private checkOut(): Promise<RawClient> {
    const { idleCount, waitingCount, totalCount, options } = this.pool;
    const client = this.pool.connect() as unknown as Promise<RawClient & PoolClient>;
    if (idleCount > waitingCount || this.settings.engine === 'embedded') return client;
    // A user's pool may be full of the user's own work, which is a wait and not a failure to connect.
    const limit = totalCount < options.max ? undefined : this.settings.acquireTimeout;
    return this.inTime(client, limit).catch((error) => {
      client.then((late) => late.release(), ignore);
      throw error;
    });
  }

  private async probe<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const connection = await this.openAside();
    return this.inTime(work(connection)).finally(() => this.closeAside(connection));
  }

  private inTime<Result>(
    work: Promise<Result>,
    limit = this.settings.connectTimeout,
  ): Promise<Result> {
    const late = (): Error => new Error(`no answer in ${formatDuration(limit)}`);
    return within(this.settings.clock, limit, work, late);
  }
}

interface PoolInternals {
  Client: new (options: object) => RawClient;
  options: { onConnect?(client: RawClient): unknown };
}

function closedError(): DatabaseError {
  return new DatabaseError(
    'The database has been closed. Stop consumers, relays and sagas before closing it.',
    { code: 'DATABASE_CLOSED', outcome: 'not-run' },
  );
}
