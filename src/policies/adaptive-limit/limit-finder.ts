/** What the search may choose from, and how much queueing it puts up with. */
export interface FinderSettings {
  readonly min: number;
  readonly max: number;
  readonly tolerance: number;
}

/** The fewest latencies that a decision rests on. */
const SMALLEST_ROUND = 16;
/** Saturated rounds between checks that the unloaded latency is still what it was. */
const ROUNDS_BETWEEN_PROBES = 40;

/**
 * Finds how many calls a service can have in hand before they only queue there. It works in rounds
 * of calls that started under one limit. By Little's law, latency beyond `tolerance` times the
 * unloaded latency means that the limit is too high in the same proportion.
 */
export class LimitFinder {
  /** Calls report the round that they started in, so that each limit is judged by its own calls. */
  round = 0;
  /** The mean latency with no queueing, as last seen. */
  baseline = Infinity;
  private count = 0;
  private total = 0;
  private overloads = 0;
  private busiest = 0;
  private sinceProbe = ROUNDS_BETWEEN_PROBES;
  /** While the limit is halved to look for a lower latency: what it and the latency were before. */
  private probing: { limit: number; latency: number } | undefined = undefined;

  constructor(
    public settings: FinderSettings,
    public limit: number,
  ) {}

  /** Takes one call's latency. `overloaded` marks a timeout or a "too busy" answer. */
  record(round: number, latency: number, running: number, overloaded: boolean): void {
    if (round !== this.round) return;
    this.count++;
    this.total += latency;
    this.busiest = Math.max(this.busiest, running);
    if (overloaded) this.overloads++;
    // Twice the limit, as the first calls of a round to end are its quickest.
    if (this.count < Math.max(SMALLEST_ROUND, 2 * this.limit)) return;
    this.moveTo(this.nextLimit(this.total / this.count));
    this.count = this.total = this.overloads = this.busiest = 0;
    this.round++;
  }

  moveTo(limit: number): void {
    this.limit = Math.round(Math.min(this.settings.max, Math.max(this.settings.min, limit)));
  }

  private nextLimit(latency: number): number {
    const { limit, probing } = this;
    const overloadShare = this.overloads / this.count;
    this.probing = undefined;
    if (overloadShare > 0.1) return Math.min(limit - 1, limit * Math.max(0.5, 1 - overloadShare));
    if (probing) {
      this.baseline = latency;
      // Halving helped, so there was a queue, and there may still be.
      if (latency < probing.latency * 0.75 && limit > this.settings.min) return this.probe(latency);
      return probing.limit;
    }
    // With the limit far from reached, latency owes nothing to it.
    if (this.busiest < limit / 2) {
      this.baseline = this.baseline === Infinity ? latency : (3 * this.baseline + latency) / 4;
      return limit;
    }
    this.baseline = Math.min(this.baseline, latency);
    const headroom = latency === 0 ? Infinity : (this.baseline * this.settings.tolerance) / latency;
    // A service that has become slower by nature looks overloaded at any limit, until it is probed.
    this.sinceProbe += headroom < 0.8 ? ROUNDS_BETWEEN_PROBES / 2 : 1;
    if (this.sinceProbe >= ROUNDS_BETWEEN_PROBES && this.busiest >= limit)
      return this.probe(latency);
    if (headroom < 1) return Math.floor(limit * Math.max(0.5, headroom));
    return limit + Math.max(1, Math.min(limit * (headroom - 1), limit / 4));
  }

  private probe(latency: number): number {
    this.sinceProbe = 0;
    this.probing = { limit: this.limit, latency };
    return Math.floor(this.limit / 2);
  }
}
