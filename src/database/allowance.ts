import type { Clock } from '../core/clock.js';
import { untilAborted, WaitQueue } from '../core/wait-queue.js';
import type { Connections } from './pool.js';
import type { PooledConnection } from './pooled-connection.js';

/**
 * How many of a pool's connections may be held by transactions in which Trysail runs users' code.
 * That code may query through the pool, so one connection is always left for it. Background parts
 * leave another for requests. What comes free goes to the waiting part that holds the fewest.
 */
export class Allowance {
  private held = 0;
  private heldInBackground = 0;
  /** Those that wait, the one that was served longest ago first. */
  private readonly queued = new Set<Share>();

  constructor(
    readonly size: number,
    readonly backgroundSize: number,
  ) {}

  get waiting(): number {
    let waiting = 0;
    for (const share of this.queued) waiting += share.waiters.size;
    return waiting;
  }

  /** Returns nothing if there is room now. */
  enter(share: Share, signal: AbortSignal | undefined): Promise<void> | undefined {
    if (!this.hasRoomFor(share)) return this.wait(share, signal);
    this.count(share, 1);
    return undefined;
  }

  leave(share: Share): void {
    this.count(share, -1);
    let next: Share | undefined;
    for (const each of this.queued) {
      if (each.waiters.size === 0) this.queued.delete(each);
      else if (this.hasRoomFor(each) && each.held < (next?.held ?? Infinity)) next = each;
    }
    if (!next) return;
    this.count(next, 1);
    next.waiters.release();
    this.queued.delete(next);
    if (next.waiters.size > 0) this.queued.add(next);
  }

  private async wait(share: Share, signal: AbortSignal | undefined): Promise<void> {
    this.queued.add(share);
    if (!(await share.waiters.wait(untilAborted(signal)))) throw signal?.reason;
  }

  private hasRoomFor({ isBackground }: Share): boolean {
    return this.held < this.size && !(isBackground && this.heldInBackground >= this.backgroundSize);
  }

  private count(share: Share, change: number): void {
    share.held += change;
    this.held += change;
    if (share.isBackground) this.heldInBackground += change;
  }
}

/** One part's claim on an allowance. */
export class Share {
  held = 0;
  readonly waiters: WaitQueue;

  constructor(
    private readonly allowance: Allowance,
    readonly isBackground: boolean,
    clock: Clock,
  ) {
    this.waiters = new WaitQueue(clock);
  }

  /** A connection that counts as held by this part until it is given back. */
  async acquire(
    connections: Connections,
    signal: AbortSignal | undefined,
  ): Promise<PooledConnection> {
    const admitted = this.allowance.enter(this, signal);
    if (admitted) await admitted;
    try {
      const connection = await connections.acquire(signal);
      connection.onRelease = this.leave;
      return connection;
    } catch (error) {
      this.leave();
      throw error;
    }
  }

  private readonly leave = (): void => this.allowance.leave(this);
}
