import type { Pool } from 'pg';
import { fieldOf } from '../core/thrown.js';
import { Allowance, Share } from './allowance.js';
import { closedError } from './connection.js';
import { type DatabaseError, sqlStateOf } from './errors.js';
import { Connections, type PoolSettings } from './pool.js';
import type { PooledConnection } from './pooled-connection.js';
import type { Encode } from './request.js';
import { endPool, Server } from './server.js';

/** A pool, and what to do once it is no longer needed. Without `close`, it is the user's. */
export interface Driver {
  pool: Pool;
  encode: Encode;
  close?(): Promise<void>;
}

/**
 * The kinds of work. The user's simply queues for the pool, and `shares.ts` describes the next three.
 * Two-phase commit's second phase must not wait for the pool either, but must keep up with all of
 * it, which upkeep's few connections cannot. So it has a pool of the same size.
 */
export type Purpose = 'user' | 'upkeep' | 'background' | 'foreground' | 'second-phase';

/** Where one kind of work gets its connections. */
export interface Route {
  /** The most transactions that it runs at once. */
  size: number;
  forStatement(): Promise<PooledConnection>;
  forTransaction(signal?: AbortSignal): Promise<PooledConnection>;
  /** Whether its transactions are waiting for their share of the pool. */
  isQueued?(): boolean;
}

const routeTo = (size: number, acquire: Route['forTransaction']): Route => ({
  size,
  forStatement: acquire,
  forTransaction: acquire,
});

/** One each for background work, for a request's transaction, and for the queries of either. */
const SMALLEST_SHARED = 3;

/** Well within the shortest lease, and far more than upkeep takes unless it waits for a lock. */
const UPKEEP_STALL = 2000;

const TOO_MANY_CONNECTIONS = '53300';
/** How long upkeep stays on the main pool, once the server has had no room for another connection. */
const CROWDED_FOR = 10_000;

/** By pool, since several databases may be opened on one. */
const allowances = new WeakMap<Pool, Allowance>();

/** A database's pool, and the small ones beside it, which connect only when they are used. */
export class Pools {
  readonly server: Server;
  readonly main: Connections;
  private readonly upkeep: Connections;
  /** For transactions that run users' code. */
  private readonly shared: Connections;
  private readonly allowance: Allowance;
  private readonly all = new Set<Connections>();
  private secondPhase: Connections | undefined;
  private crowdedUntil = -Infinity;
  private closing = false;

  constructor(
    private readonly driver: Driver,
    private readonly settings: PoolSettings,
    private readonly onLost: (error: DatabaseError) => void,
  ) {
    this.server = new Server(driver.pool, settings);
    this.main = new Connections(driver.pool, this.server, settings, onLost);
    this.all.add(this.main);
    this.upkeep = this.shared = this.main;
    this.allowance = new Allowance(1, settings.clock);
    if (settings.engine === 'embedded') return;
    const { size } = this.main;
    const upkeepSize = Math.max(2, Math.floor(size / 3));
    this.upkeep = this.copy(upkeepSize, { acquireTimeout: UPKEEP_STALL, evicts: true });
    if (size < SMALLEST_SHARED) this.shared = this.copy(SMALLEST_SHARED - 1);
    const whole = Math.max(size, SMALLEST_SHARED);
    this.allowance = allowances.get(driver.pool) ?? new Allowance(whole, settings.clock);
    allowances.set(driver.pool, this.allowance);
  }

  get waiting(): number {
    return this.main.waiting + this.allowance.waiting;
  }

  /** Whether someone is waiting for a connection to be given back. */
  get isWanted(): boolean {
    return this.closing || this.waiting > 0 || this.driver.pool.waitingCount > 0;
  }

  routeFor(purpose: Purpose): Route {
    const { main, upkeep, shared, allowance } = this;
    if (purpose === 'user') {
      return routeTo(main.size, (signal) => {
        allowance.noteRequest();
        return main.acquire(signal);
      });
    }
    if (purpose === 'upkeep') return routeTo(upkeep.size, (signal) => this.forUpkeep(signal));
    if (purpose === 'second-phase') {
      const copy = (this.secondPhase ??= this.copy(main.size));
      return routeTo(copy.size, (signal) => copy.acquire(signal));
    }
    const share = new Share(allowance, purpose === 'background');
    return {
      size: share.isBackground ? allowance.backgroundSize : allowance.size,
      forStatement: () => main.acquire(),
      forTransaction: (signal) => share.acquire(shared, signal),
      isQueued: () => share.waiters.size > 0,
    };
  }

  /** Runs `work` on a connection opened for it, which no other work can be holding. */
  async aside<Result>(work: (route: Route) => Promise<Result>): Promise<Result> {
    const copy = this.copy(1);
    try {
      return await work(routeTo(1, (signal) => copy.acquire(signal)));
    } finally {
      if (this.all.delete(copy)) await endPool(copy.pool);
    }
  }

  /** Refuses new work, and waits for the connections in use. */
  async drain(): Promise<void> {
    this.closing = true;
    await Promise.all([...this.all].map((each) => each.drain()));
  }

  /** Has `drain` end, by failing what it waits for. */
  interrupt(): void {
    for (const each of this.all) each.interrupt();
    this.server.abandonConnecting(closedError());
  }

  async close(): Promise<void> {
    await this.server.close();
    this.all.delete(this.main);
    for (const copy of this.all) void endPool(copy.pool);
    this.all.clear();
    if (this.driver.close) await this.driver.close();
    else this.main.handBack();
  }

  /** On a server with no connection to spare, upkeep that waits for the pool is better than none. */
  private async forUpkeep(signal: AbortSignal | undefined): Promise<PooledConnection> {
    const { clock, logger } = this.settings;
    const isCrowded = (): boolean => clock.now() < this.crowdedUntil;
    if (isCrowded() && this.upkeep.pool.idleCount === 0) return this.main.acquire(signal);
    try {
      return await this.upkeep.acquire(signal);
    } catch (err) {
      if (sqlStateOf(fieldOf(err, 'cause')) !== TOO_MANY_CONNECTIONS) throw err;
      const message =
        'The server has no connection to spare, so leases and polls must wait for the pool.';
      if (!isCrowded()) logger.warn({ err }, message);
      this.crowdedUntil = clock.now() + CROWDED_FOR;
      return this.main.acquire(signal);
    }
  }

  private copy(size: number, overrides?: Partial<PoolSettings>): Connections {
    const settings = { ...this.settings, ...overrides, borrowed: false };
    const copy = new Connections(this.server.copyPool(size), this.server, settings, this.onLost);
    this.all.add(copy);
    return copy;
  }
}
