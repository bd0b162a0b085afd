import type { Permit, Rate } from './store.js';

/** Up to this many entries are kept exactly. Past it, permits close in time share an entry. */
const EXACT_ENTRIES = 128;

/**
 * When one caller's permits were taken. A shared entry carries the time of its latest permit, so
 * merging can hold a permit back by 1% of the window, but never frees one early.
 */
export class UsageLog {
  private used = 0;
  /** Pairs of a time and a count, oldest first. */
  private entries: number[] = [];

  take({ limit, per }: Rate, now: number): Permit {
    this.expire(now - per);
    if (this.used >= limit) {
      return { allowed: false, remaining: 0, resetAfter: this.freeingTime(limit) + per - now };
    }
    this.record(now, per / 100);
    return {
      allowed: true,
      remaining: limit - this.used,
      resetAfter: (this.entries[0] ?? now) + per - now,
    };
  }

  copy(): UsageLog {
    return Object.assign(new UsageLog(), { used: this.used, entries: [...this.entries] });
  }

  private expire(before: number): void {
    const { entries } = this;
    let gone = 0;
    for (; gone < entries.length && (entries[gone] ?? 0) <= before; gone += 2) {
      this.used -= entries[gone + 1] ?? 0;
    }
    if (gone > 0) entries.splice(0, gone);
  }

  private record(now: number, grain: number): void {
    const { entries } = this;
    const last = entries.length - 2;
    this.used++;
    // A literal takes exactly its size, where the first push would reserve room for 17.
    if (last < 0) this.entries = [now, 1];
    else if (
      entries[last] === now ||
      (last >= EXACT_ENTRIES * 2 && now - (entries[last - 2] ?? 0) < grain)
    ) {
      entries[last] = now;
      entries[last + 1] = (entries[last + 1] ?? 0) + 1;
    } else entries.push(now, 1);
  }

  /** The time of the entry whose expiry brings usage under `limit`, which may have been lowered. */
  private freeingTime(limit: number): number {
    let index = 0;
    for (let left = this.used - (this.entries[1] ?? 0); left >= limit; ) {
      index += 2;
      left -= this.entries[index + 1] ?? left;
    }
    return this.entries[index] ?? 0;
  }
}
