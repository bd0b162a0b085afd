import type { Pool } from 'pg';
import { Allowance, Share } from './allowance.js';
import type { DatabaseError } from './errors.js';
import { Connections, type PoolSettings } from './pool.js';
import type { Encode } from './request.js';

/** A pool, and what to do once it is no longer needed. Without `close`, it is the user's. */
export interface Driver {
  pool: Pool;
  encode: Encode;
  close?(): Promise<void>;
}

/** The kinds of work that do not simply queue for the pool. `shares.ts` describes them. */
export type Purpose = 'upkeep' | 'background' | 'foreground';

/** Where one kind of work gets its connections. */
export interface Route {
  statements: Connections;
  transactions: Connections;
  /** What its transactions wait for first. */
  share?: Share;
}

/** One each for background work, for a request's transaction, and for the queries of either. */
const SMALLEST_SHARED = 3;

/** Well within the shortest lease, and far more than upkeep takes unless it waits for a lock. */
const UPKEEP_STALL = 2000;

/** By pool, since several databases may be opened on one. */
const allowances = new WeakMap<Pool, Allowance>();

/** A database's pool, and the small ones beside it, which connect only when they are used. */
export class Pools {
  readonly main: Connections;
  private readonly upkeep: Connections;
  /** For transactions that run users' code. */
  private readonly shared: Connections;
  private readonly allowance: Allowance;
  private readonly copies = new Set<Connections>();

  constructor(
    private readonly driver: Driver,
    private readonly settings: PoolSettings,
    private readonly onLost: (error: DatabaseError) => void,
  ) {
    this.main = this.upkeep = this.shared = new Connections(driver.pool, settings, onLost);
    this.allowance = new Allowance(1, 1);
    if (settings.engine === 'embedded') return;
    const { size } = this.main;
    this.upkeep = this.copy(Math.max(2, Math.floor(size / 3)), UPKEEP_STALL);
    if (size < SMALLEST_SHARED) this.shared = this.copy(SMALLEST_SHARED - 1);
    const whole = Math.max(size, SMALLEST_SHARED);
    this.allowance = allowances.get(driver.pool) ?? new Allowance(whole - 1, whole - 2);
    allowances.set(driver.pool, this.allowance);
  }

  get waiting(): number {
    return this.main.waiting + this.allowance.waiting;
  }

  routeFor(purpose: Purpose): Route {
    if (purpose === 'upkeep') return { statements: this.upkeep, transactions: this.upkeep };
    const share = new Share(this.allowance, purpose === 'background', this.settings.clock);
    return { statements: this.main, transactions: this.shared, share };
  }

  /** Runs `work` on a connection opened for it, which no other work can be holding. */
  async aside<Result>(work: (route: Route) => Promise<Result>): Promise<Result> {
    const copy = this.copy(1);
    try {
      return await work({ statements: copy, transactions: copy });
    } finally {
      await this.closeCopy(copy);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.main.close(), ...[...this.copies].map((each) => this.closeCopy(each))]);
    if (this.driver.close) await this.driver.close();
    else this.main.handBack();
  }

  private copy(size: number, evictAfter?: number): Connections {
    const settings = { ...this.settings, borrowed: false };
    const copy = new Connections(this.main.copyPool(size), settings, this.onLost, evictAfter);
    this.copies.add(copy);
    return copy;
  }

  private async closeCopy(copy: Connections): Promise<void> {
    if (!this.copies.delete(copy)) return;
    await copy.close();
    await copy.pool.end();
  }
}
