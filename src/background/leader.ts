import { randomUUID } from 'node:crypto';
import type { Clock } from '../core/clock.js';

/** Where a leader's lease is kept. */
export interface LeaderStore {
  /** Gives `owner` the lease for `length` milliseconds, if it is free or already theirs, and says so. */
  take(owner: string, length: number): Promise<boolean>;
  release(owner: string): Promise<unknown>;
}

const LONGEST_STANDBY = 1000;

/**
 * Picks one of several instances to do some work. The work's own loop renews the lease, so a leader
 * that hangs is replaced like one that dies. There is no fence: two at once must do no harm.
 */
export class LeaderLease {
  private readonly owner = randomUUID();
  private heldUntil = -Infinity;
  private askAt = -Infinity;

  constructor(
    private readonly store: LeaderStore,
    private readonly length: number,
    private readonly clock: Clock,
  ) {}

  get held(): boolean {
    return this.clock.now() < this.heldUntil;
  }

  /** Takes or renews the lease when that is due, and returns the milliseconds until it next is. */
  async keep(): Promise<number> {
    const { store, length, clock } = this;
    const now = clock.now();
    if (now >= this.askAt) {
      const isTaken = await store.take(this.owner, length);
      // Counted from the answer, or a database slower than the lease would leave nobody leading.
      this.heldUntil = isTaken ? clock.now() + length : -Infinity;
      this.askAt = now + (isTaken ? length / 3 : Math.min(length / 20, LONGEST_STANDBY));
    }
    return Math.max(0, this.askAt - clock.now());
  }

  /** Never rejects: if the store cannot be told, the lease runs out by itself. */
  async release(): Promise<void> {
    if (!this.held) return;
    this.heldUntil = this.askAt = -Infinity;
    await this.store.release(this.owner).catch(() => {});
  }
}
