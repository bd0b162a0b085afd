import type { Priority } from '../../core/call.js';
import type { Clock, Timer } from '../../core/clock.js';
import { type Linked, LinkedList } from '../../core/linked-list.js';
import type { ShedReason } from './options.js';

/** A request that waits to start. */
export interface Waiter extends Linked<Waiter> {
  readonly priority: Priority;
  readonly since: number;
  /** Called once: with no reason when it may start. */
  readonly settle: (reason?: ShedReason) => void;
}

const RANK = { high: 0, normal: 1, low: 2 } as const;

/** Overload counts as over once no wait has run out for this long. */
const CALM = 1000;

/**
 * Requests waiting to start, by priority. A burst gets all of `maxWait` to clear. Once a wait has
 * run out the queue is not going to clear, and a prompt refusal serves callers better.
 */
export class WaitingRoom {
  size = 0;
  private readonly queues = Object.keys(RANK).map(() => new LinkedList<Waiter>());
  private timer: Timer | undefined = undefined;
  private overloadedUntil = -Infinity;

  constructor(private readonly settings: { clock: Clock; maxWait: number; queued: number }) {}

  add(waiter: Waiter): void {
    const rank = RANK[waiter.priority];
    if (this.size >= this.settings.queued) {
      const lesser = this.queues.findLast((queue, index) => index > rank && queue.size > 0)?.first;
      if (lesser === undefined) return waiter.settle('full');
      this.dismiss(lesser, 'full');
    }
    this.queues[rank]?.push(waiter);
    this.size++;
    this.timer ??= this.settings.clock.setTimer(() => this.expire(), this.waitLimit(waiter.since));
  }

  /** Who starts next. */
  next(): Waiter | undefined {
    const now = this.settings.clock.now();
    const queue = this.queues.find((each) => each.size > 0);
    if (queue?.first === undefined) return undefined;
    // In a queue that does not clear, oldest first would make every answer as late as it can be.
    return now - queue.first.since > this.waitLimit(now) / 2 ? queue.last : queue.first;
  }

  /** Ends a wait, unless it has ended. */
  dismiss(waiter: Waiter, reason?: ShedReason): void {
    if (!this.queues[RANK[waiter.priority]]?.remove(waiter)) return;
    if (--this.size === 0) {
      this.timer?.cancel();
      this.timer = undefined;
    }
    waiter.settle(reason);
  }

  private waitLimit(now: number): number {
    return this.settings.maxWait / (now < this.overloadedUntil ? 10 : 1);
  }

  private expire(): void {
    const { clock } = this.settings;
    const now = clock.now();
    for (const queue of this.queues) {
      while (queue.first && queue.first.since + this.waitLimit(now) <= now) {
        this.overloadedUntil = now + CALM;
        this.dismiss(queue.first, 'maxWait');
      }
    }
    if (this.size === 0) return;
    const oldest = Math.min(...this.queues.map((queue) => queue.first?.since ?? Infinity));
    this.timer = clock.setTimer(() => this.expire(), oldest + this.waitLimit(now) - now);
  }
}
