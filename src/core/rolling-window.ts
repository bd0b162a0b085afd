const BUCKETS = 10;

/** Counts calls, and the marked ones among them, over the last `length` milliseconds, in tenths. */
export class RollingWindow {
  calls = 0;
  marked = 0;
  // Two counts for each bucket. The newest bucket's are only written when it is left.
  private readonly buckets: number[] = Array.from({ length: BUCKETS * 2 }, () => 0);
  private newest = 0;
  private newestEndsAt = -Infinity;
  private olderCalls = 0;
  private olderMarked = 0;

  constructor(public length: number) {}

  /** Forgets what is older than the window. A time in the past changes nothing. */
  advance(now: number): void {
    if (now >= this.newestEndsAt) this.rotate(now);
  }

  clear(): void {
    this.buckets.fill(0);
    this.calls = this.marked = this.olderCalls = this.olderMarked = 0;
  }

  private rotate(now: number): void {
    const width = this.length / BUCKETS;
    const steps = Math.floor((now - this.newestEndsAt) / width) + 1;
    if (steps >= BUCKETS) {
      this.clear();
      this.newestEndsAt = now + width;
      return;
    }
    const { buckets } = this;
    buckets[this.newest] = this.calls - this.olderCalls;
    buckets[this.newest + 1] = this.marked - this.olderMarked;
    for (let step = 0; step < steps; step++) {
      this.newest = (this.newest + 2) % buckets.length;
      this.calls -= buckets[this.newest] ?? 0;
      this.marked -= buckets[this.newest + 1] ?? 0;
      buckets[this.newest] = buckets[this.newest + 1] = 0;
    }
    this.olderCalls = this.calls;
    this.olderMarked = this.marked;
    this.newestEndsAt += steps * width;
  }
}
