import { systemClock, type Timer } from '../../core/clock.js';
import { acknowledge, type Entry } from './lane.js';

const LONGEST_DELAY = 10;

/** Acknowledges committed events together, which saves a system call for each. */
export class Acks {
  private readonly owed: Entry[] = [];
  private timer: Timer | undefined;

  /** `most` keeps them from holding much of the broker's window. */
  constructor(private readonly most: number) {}

  add(entries: readonly Entry[]): void {
    for (const entry of entries) this.owed.push(entry);
    // Deferred, so that the next transaction starts first.
    if (this.owed.length >= this.most) setImmediate(() => this.flush());
    else this.timer ??= systemClock.setTimer(() => this.flush(), LONGEST_DELAY);
  }

  flush(): void {
    this.timer?.cancel();
    this.timer = undefined;
    this.owed.splice(0).forEach(acknowledge);
  }
}
