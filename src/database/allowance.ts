import type { Clock } from '../core/clock.js';
import { untilAborted, WaitQueue } from '../core/wait-queue.js';
import type { Connections } from './pool.js';
import type { PooledConnection } from './pooled-connection.js';

/** A request should not have to wait for a transaction this long to end. */
const SLOW = 500;
/** How long room is kept for requests after the last one. */
const ROOM_KEPT_FOR = 60_000;

/**
 * How many of a pool's connections may be held by transactions in which Trysail runs users' code.
 * That code may query through the pool, so one connection is always left for it. Background parts
 * leave another for requests, and while there are any, slow parts keep to half of the pool. Quick
 * ones need not, as what they hold beyond half soon comes free and goes to a waiting request.
 * Otherwise it goes to the waiting part that holds the fewest.
 */
export class Allowance {
  readonly size: number;
  readonly backgroundSize: number;
  private readonly half: number;
  private held = 0;
  private heldInBackground = 0;
  private requestedAt = -Infinity;
  private readonly holders = new Set<Share>();
  /** Those that wait, the one that was served longest ago first. */
  private readonly queued = new Set<Share>();

  constructor(
    poolSize: number,
    readonly clock: Clock,
  ) {
    this.size = Math.max(1, poolSize - 1);
    this.backgroundSize = Math.max(1, poolSize - 2);
    this.half = Math.max(1, Math.floor(poolSize / 2));
  }

  get waiting(): number {
    let waiting = 0;
    for (const share of this.queued) waiting += share.waiters.size;
    return waiting;
  }

  /** Says that the pool is in use for something other than background work. */
  noteRequest(): void {
    this.requestedAt = this.clock.now();
  }

  /** Returns nothing if there is room now. */
  enter(share: Share, signal: AbortSignal | undefined): Promise<void> | undefined {
    if (!share.isBackground) this.noteRequest();
    if (share.waiters.size > 0 || !this.hasRoomFor(share)) return this.wait(share, signal);
    this.count(share, 1);
    return undefined;
  }

  leave(share: Share): void {
    this.count(share, -1);
    for (let next = this.next(); next; next = this.next()) {
      this.count(next, 1);
      next.waiters.release();
      this.queued.delete(next);
      if (next.waiters.size > 0) this.queued.add(next);
    }
  }

  private next(): Share | undefined {
    let next: Share | undefined;
    for (const each of this.queued) {
      if (each.waiters.size === 0) this.queued.delete(each);
      else if (this.hasRoomFor(each) && (!next || this.rank(each) < this.rank(next))) next = each;
    }
    return next;
  }

  /** The lowest is served first. */
  private rank({ isBackground, held }: Share): number {
    return isBackground && this.heldInBackground >= this.half ? this.size + held : held;
  }

  private async wait(share: Share, signal: AbortSignal | undefined): Promise<void> {
    this.queued.add(share);
    if (!(await share.waiters.wait(untilAborted(signal)))) throw signal?.reason;
  }

  private hasRoomFor({ isBackground, isSlow }: Share): boolean {
    if (this.held >= this.size) return false;
    if (!isBackground) return true;
    if (this.heldInBackground >= this.backgroundSize) return false;
    if (!isSlow || this.clock.now() >= this.requestedAt + ROOM_KEPT_FOR) return true;
    let heldBySlow = 0;
    for (const each of this.holders) if (each.isSlow) heldBySlow += each.held;
    return heldBySlow < this.half;
  }

  private count(share: Share, change: number): void {
    share.held += change;
    this.held += change;
    if (!share.isBackground) return;
    this.heldInBackground += change;
    if (share.held > 0) this.holders.add(share);
    else this.holders.delete(share);
  }
}

/** One part's claim on an allowance. */
export class Share {
  held = 0;
  isSlow = false;
  readonly waiters: WaitQueue;
  private slowUntil = -Infinity;

  constructor(
    private readonly allowance: Allowance,
    readonly isBackground: boolean,
  ) {
    this.waiters = new WaitQueue(allowance.clock);
  }

  /** A connection that counts as held by this part until it is given back. */
  async acquire(
    connections: Connections,
    signal: AbortSignal | undefined,
  ): Promise<PooledConnection> {
    const { allowance } = this;
    const admitted = allowance.enter(this, signal);
    if (admitted) await admitted;
    try {
      const connection = await connections.acquire(signal);
      let since = allowance.clock.now();
      connection.loan = {
        renew: () => {
          since = this.measure(since);
          return !this.isSlow;
        },
        end: () => {
          this.measure(since);
          allowance.leave(this);
        },
      };
      return connection;
    } catch (error) {
      allowance.leave(this);
      throw error;
    }
  }

  /** A slow transaction counts for as long again as it took, or quick ones in between would hide it. */
  private measure(since: number): number {
    const now = this.allowance.clock.now();
    if (now - since >= SLOW) this.slowUntil = Math.max(this.slowUntil, now + (now - since));
    this.isSlow = now < this.slowUntil;
    return now;
  }
}
