import type { Priority } from '../../core/call.js';
import type { Clock, Timer } from '../../core/clock.js';
import { type Linked, LinkedList } from '../../core/linked-list.js';
import type { ShedReason } from './options.js';

/** A request that waits for its turn. */
export interface Waiter extends Linked<Waiter> {
  readonly priority: Priority;
  readonly since: number;
  /** Called once: with no reason when its turn has come. */
  readonly settle: (reason?: ShedReason) => void;
}

const RANK = { high: 0, normal: 1, low: 2 } as const;

/** Overload counts as over once no wait has run out for this long. */
const CALM = 1000;

/**
 * Requests waiting for a turn, by priority. A burst gets all of `maxWait` to clear. Once a wait has
 * run out the line is not going to clear, and a prompt refusal serves callers better.
 */
export class WaitingRoom {
  size = 0;
  private readonly lines = Object.keys(RANK).map(() => new LinkedList<Waiter>());
  private timer: Timer | undefined = undefined;
  private overloadedUntil = -Infinity;

  constructor(private readonly settings: { clock: Clock; maxWait: number; queued: number }) {}

  add(waiter: Waiter): void {
    const rank = RANK[waiter.priority];
    if (this.size >= this.settings.queued) {
      const lesser = this.lines.findLast((line, index) => index > rank && line.size > 0)?.first;
      if (lesser === undefined) return waiter.settle('full');
      this.dismiss(lesser, 'full');
    }
    this.lines[rank]?.push(waiter);
    this.size++;
    this.timer ??= this.settings.clock.setTimer(() => this.expire(), this.patience(waiter.since));
  }

  /** Whose turn is next. */
  next(): Waiter | undefined {
    const now = this.settings.clock.now();
    const line = this.lines.find((each) => each.size > 0);
    if (line?.first === undefined) return undefined;
    // In a line that does not clear, oldest first would make every answer as late as it can be.
    return now - line.first.since > this.patience(now) / 2 ? line.last : line.first;
  }

  /** Ends a wait, unless it has ended. */
  dismiss(waiter: Waiter, reason?: ShedReason): void {
    if (!this.lines[RANK[waiter.priority]]?.remove(waiter)) return;
    if (--this.size === 0) {
      this.timer?.cancel();
      this.timer = undefined;
    }
    waiter.settle(reason);
  }

  private patience(now: number): number {
    return this.settings.maxWait / (now < this.overloadedUntil ? 10 : 1);
  }

  private expire(): void {
    const { clock } = this.settings;
    const now = clock.now();
    for (const line of this.lines) {
      while (line.first && line.first.since + this.patience(now) <= now) {
        this.overloadedUntil = now + CALM;
        this.dismiss(line.first, 'maxWait');
      }
    }
    if (this.size === 0) return;
    const oldest = Math.min(...this.lines.map((line) => line.first?.since ?? Infinity));
    this.timer = clock.setTimer(() => this.expire(), oldest + this.patience(now) - now);
  }
}
