import type { Clock, Timer } from '../core/clock.js';
import { setExpiry } from '../core/expiry.js';
import { untilAborted, WaitQueue } from '../core/wait-queue.js';

/**
 * The queue for a connection. A long one that moves is left alone, as a burst of work is no fault.
 * `onStall` is called each time that it has stood still for `timeout`.
 */
export class AcquireQueue {
  private inside = 0;
  private readonly waiters: WaitQueue;
  private movedAt = -Infinity;
  private timer: Timer | undefined;
  private failure: (() => unknown) | undefined;
  private onEmpty: (() => void) | undefined;

  constructor(
    private readonly size: number,
    private readonly timeout: number,
    private readonly clock: Clock,
    private readonly onStall: () => void,
  ) {
    this.waiters = new WaitQueue(clock);
  }

  get waiting(): number {
    return this.waiters.size;
  }

  /** Whether anyone has waited in the last `lately` milliseconds. */
  wasUsed(lately: number): boolean {
    return this.waiting > 0 || this.clock.now() - this.movedAt < lately;
  }

  /** Returns nothing if there is room now. */
  enter(signal?: AbortSignal): Promise<void> | undefined {
    if (this.inside >= this.size) return this.wait(signal);
    this.inside++;
    return undefined;
  }

  leave(): void {
    if (this.waiting > 0) {
      this.movedAt = this.clock.now();
      this.waiters.release();
    } else if (--this.inside === 0) this.onEmpty?.();
  }

  rejectWaiting(failure: () => unknown): void {
    this.failure = failure;
    while (this.waiting > 0) this.waiters.release(false);
  }

  /** Resolves once everyone has left. It serves one caller. */
  emptied(): Promise<void> {
    return new Promise((resolve) => {
      this.onEmpty = resolve;
      if (this.inside === 0) resolve();
    });
  }

  private async wait(signal: AbortSignal | undefined): Promise<void> {
    if (this.waiting === 0) this.movedAt = this.clock.now();
    this.timer ??= setExpiry(this.clock, () => this.check(), this.timeout);
    const admitted = await this.waiters.wait(untilAborted(signal));
    if (this.waiting === 0) {
      this.timer?.cancel();
      this.timer = undefined;
    }
    if (!admitted) throw signal?.aborted ? signal.reason : this.failure?.();
  }

  private check(): void {
    const left = this.movedAt + this.timeout - this.clock.now();
    this.timer = setExpiry(this.clock, () => this.check(), left > 0 ? left : this.timeout);
    if (left <= 0) this.onStall();
  }
}
