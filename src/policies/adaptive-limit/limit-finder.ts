import { UsageError } from '../../core/errors.js';
import { between, integer, type Settings, withDefault } from '../../core/options.js';
import { Round } from './round.js';

/** What the search for a limit may choose from, and how much queueing it puts up with. */
export interface LimitOptions {
  /** The limit to start from, kept within `min` and `max`. Default: 20, and 100 for `shed`. */
  initial?: number;
  /** Default: 2. */
  min?: number;
  /** Default: 1,000. */
  max?: number;
  /** How many times its unloaded latency the service may reach before the limit falls. Default: 2. */
  tolerance?: number;
}

export const limitRules = {
  initial: withDefault(integer(1), 20),
  min: withDefault(integer(1), 2),
  max: withDefault(integer(1), 1000),
  tolerance: withDefault(between(1.1), 2),
};

export type LimitSettings = Settings<typeof limitRules>;

/** Throws if no limit fits. */
export function checkLimits(owner: string, { min, max }: LimitSettings): void {
  if (min > max) throw new UsageError(`${owner}: min (${min}) must not be above max (${max}).`);
}

/** Rounds at a steady, full limit between checks that the baseline still holds. */
const ROUNDS_BETWEEN_PROBES = 30;

/** A limit, and the latency that was seen under it. */
interface Reading {
  readonly limit: number;
  readonly latency: number;
}

/**
 * Finds how many calls a service can have in hand before they only queue there. Once it is full,
 * latency grows in step with the limit (Little's law), so the limit is scaled to bring latency to
 * `tolerance` times the baseline. The baseline cannot be seen through a queue, so now and then a
 * probe lowers the limit until latency stops following it.
 */
export class LimitFinder {
  limit = 0;
  /** The mean latency with no queueing, once it has been seen. */
  baseline: number | undefined = undefined;
  private round = new Round();
  private untilProbe = 0;
  /** Where the present run of cuts began. */
  private cutFrom: Reading | undefined = undefined;
  /** During a probe: the step before this one. */
  private probedFrom: Reading | undefined = undefined;

  constructor(public settings: LimitSettings) {
    this.moveTo(settings.initial);
  }

  /** Takes a call that has ended, one of `running`. `overloaded` marks a timeout or "too busy". */
  record(latency: number, running: number, overloaded: boolean): void {
    const { round, limit } = this;
    if (!round.add(latency, running, overloaded)) return;
    this.moveTo(this.nextLimit(round));
    const ramp = this.limit > limit && round.busiest >= limit ? this.limit - limit : 0;
    this.round = round.next(this.limit === limit ? 0 : running + ramp);
  }

  moveTo(limit: number): void {
    this.limit = Math.round(Math.min(this.settings.max, Math.max(this.settings.min, limit)));
  }

  private nextLimit({ latency, busiest, overloadShare }: Round): number {
    const { limit, probedFrom, cutFrom } = this;
    const reading = { limit, latency };
    this.probedFrom = this.cutFrom = undefined;
    // The latency of calls that mostly fail is no guide to anything.
    if (overloadShare > 0.5) return Math.floor(limit / 2);
    if (probedFrom) return this.afterProbe(probedFrom, reading);

    const baseline = (this.baseline ??= latency);
    const headroom = (baseline * this.settings.tolerance) / latency;
    if (busiest < Math.floor(0.75 * limit)) return this.withRoomToSpare(baseline, latency, busiest);
    if (headroom > 1.25) {
      this.baseline = Math.min(baseline, (baseline + latency) / 2);
      if (limit < this.settings.max) return Math.ceil(limit * Math.min(2, headroom));
    }
    // A service that has become slower by nature looks overloaded at any limit.
    const futile = cutFrom && limit <= 0.8 * cutFrom.limit && !follows(cutFrom, reading, 0.3);
    // At `max` with low latency nothing shows that there is a queue, and a probe could only shed.
    if (headroom <= 1.25 && (--this.untilProbe < 0 || futile)) {
      return this.probe(reading, 0.75 / this.settings.tolerance);
    }
    if (headroom >= 1) return limit * Math.sqrt(headroom);
    this.cutFrom = cutFrom ?? reading;
    return limit * Math.max(0.5, headroom);
  }

  /** Latency owes nothing to a limit that is not reached, so it is kept well above the demand. */
  private withRoomToSpare(baseline: number, latency: number, busiest: number): number {
    const { limit, settings } = this;
    const queueing = latency > baseline * settings.tolerance;
    this.baseline = baseline + (Math.min(latency, 2 * baseline) - baseline) / 8;
    // It does not drift all the way back, but far enough that the next overload is soon noticed.
    const roomy = Math.max(settings.initial, 8 * busiest, Math.floor(0.99 * limit));
    return queueing ? limit : Math.max(2 * busiest, Math.min(limit, roomy));
  }

  private probe(from: Reading, share: number): number {
    this.untilProbe = ROUNDS_BETWEEN_PROBES;
    this.probedFrom = from;
    return Math.floor(from.limit * share);
  }

  private afterProbe(from: Reading, reading: Reading): number {
    this.baseline = reading.latency;
    if (reading.limit > this.settings.min && follows(from, reading, 0.85)) {
      return this.probe(reading, 0.6);
    }
    return from.limit * Math.min(2, (this.settings.tolerance * reading.latency) / from.latency);
  }
}

/** Whether latency fell with the limit: in full proportion at a `degree` of 1, and at all at 0. */
function follows(before: Reading, after: Reading, degree: number): boolean {
  return after.latency < before.latency * (after.limit / before.limit) ** degree;
}
