import { onAbort } from '../core/caller-signal.js';
import type { Clock, Timer } from '../core/clock.js';
import { formatDuration } from '../core/duration.js';
import { setExpiry } from '../core/expiry.js';
import { type Linked, LinkedList } from '../core/linked-list.js';
import { unavailable } from './connection.js';

interface Waiter extends Linked<Waiter> {
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * The queue for a connection. A long one that moves is left alone, as a burst of work is no fault;
 * one that stands still is failed, as its holders are probably waiting for each other.
 */
export class AcquireQueue {
  private inside = 0;
  private readonly waiters = new LinkedList<Waiter>();
  private movedAt = 0;
  private timer: Timer | undefined;
  private onEmpty: (() => void) | undefined;

  constructor(
    private readonly size: number,
    private readonly timeout: number,
    private readonly clock: Clock,
  ) {}

  get waiting(): number {
    return this.waiters.size;
  }

  /** Returns nothing if there is room now. */
  enter(signal?: AbortSignal): Promise<void> | undefined {
    if (this.inside < this.size) {
      this.inside++;
      return undefined;
    }
    if (this.waiters.size === 0) this.movedAt = this.clock.now();
    this.timer ??= setExpiry(this.clock, () => this.check(), this.timeout);
    return new Promise((resolve, reject) => {
      const stopListening = onAbort(signal, (reason) => {
        if (this.waiters.remove(waiter)) waiter.reject(reason);
        if (this.waiters.size === 0) this.stopTimer();
      });
      const waiter: Waiter = {
        resolve() {
          stopListening();
          resolve();
        },
        reject(error) {
          stopListening();
          reject(error);
        },
        previous: undefined,
        following: undefined,
      };
      this.waiters.push(waiter);
    });
  }

  leave(): void {
    const next = this.waiters.first;
    if (!next) {
      if (--this.inside === 0) this.onEmpty?.();
      return;
    }
    this.waiters.remove(next);
    this.movedAt = this.clock.now();
    if (this.waiters.size === 0) this.stopTimer();
    next.resolve();
  }

  rejectWaiting(error: () => unknown): void {
    for (let waiter = this.waiters.first; waiter; waiter = this.waiters.first) {
      this.waiters.remove(waiter);
      waiter.reject(error());
    }
    this.stopTimer();
  }

  /** Resolves once everyone has left. It serves one caller. */
  emptied(): Promise<void> {
    return new Promise((resolve) => {
      this.onEmpty = resolve;
      if (this.inside === 0) resolve();
    });
  }

  private stopTimer(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  private check(): void {
    const left = this.movedAt + this.timeout - this.clock.now();
    if (left > 0) {
      this.timer = setExpiry(this.clock, () => this.check(), left);
      return;
    }
    this.rejectWaiting(() =>
      unavailable(
        `None of the ${this.size} database connections came free in ${formatDuration(this.timeout)}. ` +
          'Look for transactions that stay open, or that use db where they should use tx',
      ),
    );
  }
}
