import type { Permit, Rate } from './store.js';
import { UsageLog } from './usage-log.js';

/** Logs that are kept only while they matter: one left alone for a whole window is dropped. */
class Generations<Key> {
  private current = new Map<Key, UsageLog>();
  private previous = new Map<Key, UsageLog>();

  get size(): number {
    return this.current.size + this.previous.size;
  }

  get(key: Key): UsageLog | undefined {
    const log = this.current.get(key);
    if (log !== undefined) return log;
    const old = this.previous.get(key);
    if (old === undefined) return undefined;
    this.previous.delete(key);
    return this.add(key, old);
  }

  add(key: Key, log: UsageLog): UsageLog {
    this.current.set(key, log);
    return log;
  }

  age(): void {
    this.previous = this.current;
    this.current = new Map();
  }
}

/**
 * This process's permits by partition, in bounded memory. A live partition is never evicted, as
 * that would hand it a fresh allowance. Once `maxPartitions` are live, newcomers share logs by
 * hash, which can deny a permit early but never allows one too many.
 */
export class LocalUsage {
  lastAllowedAt = -Infinity;
  private readonly own = new Generations<string>();
  private readonly shared = new Generations<number>();
  private agedAt = -Infinity;
  // A seed of its own keeps callers from choosing whose log they share.
  private readonly seed = Math.floor(Math.random() * 2 ** 32);

  constructor(private readonly maxPartitions: number) {}

  get size(): number {
    return this.own.size + this.shared.size;
  }

  take(partition: string, rate: Rate, now: number): Permit {
    if (now - this.agedAt >= rate.per) this.age(now, rate.per);
    const permit = (this.own.get(partition) ?? this.admit(partition)).take(rate, now);
    if (permit.allowed) this.lastAllowedAt = now;
    return permit;
  }

  private admit(partition: string): UsageLog {
    const hasRoom = this.own.size < this.maxPartitions;
    if (hasRoom && this.shared.size === 0) return this.own.add(partition, new UsageLog());
    const slot = this.hash(partition) % this.maxPartitions;
    const shared = this.shared.get(slot);
    // It may have used the shared log before there was room, so it takes that history along.
    if (hasRoom) return this.own.add(partition, shared?.copy() ?? new UsageLog());
    return shared ?? this.shared.add(slot, new UsageLog());
  }

  private age(now: number, per: number): void {
    // All use since the last ageing fell within one window of it, so after two nothing is live.
    for (let times = now - this.agedAt >= 2 * per ? 2 : 1; times > 0; times--) {
      this.own.age();
      this.shared.age();
    }
    this.agedAt = now;
  }

  private hash(text: string): number {
    let hash = this.seed;
    for (let index = 0; index < text.length; index++) {
      hash = Math.imul(hash ^ text.charCodeAt(index), 0x5bd1e995);
      hash ^= hash >>> 15;
    }
    return hash >>> 0;
  }
}
