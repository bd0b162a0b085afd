import { UsageError } from '../../core/errors.js';
import { between, integer, type Settings, withDefault } from '../../core/options.js';
import { Ceiling } from './ceiling.js';
import { Plateau } from './plateau.js';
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
/** The same while the baseline is in doubt. It is not 0, as a queue that is still forming misleads a probe. */
const FIRST_PROBE = 2;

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
  private readonly ceiling = new Ceiling();
  private readonly plateau = new Plateau();
  private untilProbe = FIRST_PROBE;
  /** Whether a probe has confirmed the baseline. */
  private confirmed = false;
  /** Where the present run of cuts began. */
  private cutFrom: Reading | undefined = undefined;
  /** Where the present probe began. */
  private probedFrom: Reading | undefined = undefined;

  constructor(
    public settings: LimitSettings,
    /** Whether calls are held up before they can be counted, so that the limit only seems unreached. */
    private readonly saturated: () => boolean = () => false,
  ) {
    this.moveTo(settings.initial);
  }

  /** Takes a call that has ended, one of `running`. `overloaded` marks a timeout or "too busy". */
  record(latency: number, running: number, overloaded: boolean): void {
    const { round, limit } = this;
    if (!round.add(latency, running, overloaded)) return;
    this.moveTo(Math.min(this.nextLimit(round), this.ceiling.above(limit)));
    const ramp = this.limit > limit && round.busiest >= limit ? this.limit - limit : 0;
    // A deep probe costs throughput for as long as it lasts, so it never waits for a fine reading.
    const pivot = this.probedFrom && !this.confirmed ? Infinity : this.pivot();
    this.round = round.next(this.limit === limit ? 0 : running + ramp, pivot);
  }

  moveTo(limit: number): void {
    this.limit = Math.round(Math.min(this.settings.max, Math.max(this.settings.min, limit)));
  }

  private pivot(): number {
    const { probedFrom, limit, baseline = Infinity } = this;
    if (probedFrom === undefined) return baseline * this.settings.tolerance;
    // Latency in step with the limit means the same throughput, and so a queue still. With no
    // baseline to go by, a probe goes on until throughput has clearly fallen.
    return ((probedFrom.latency * limit) / probedFrom.limit) * (this.confirmed ? 1.15 : 1.4);
  }

  private nextLimit(round: Round): number {
    const { latency, busiest, overloadShare } = round;
    const { limit, probedFrom, cutFrom } = this;
    const stillQueued = latency < this.pivot();
    this.probedFrom = this.cutFrom = undefined;
    const retreat = this.ceiling.retreat(limit, overloadShare);
    if (retreat !== undefined) return retreat;
    // The latency of calls that mostly fail is no guide to anything.
    if (overloadShare > 0.5) return Math.floor(limit / 2);
    if (probedFrom) return this.probe(probedFrom, latency, stillQueued);

    const baseline = (this.baseline ??= latency);
    // Low priority calls alone can fill only this much of the limit.
    if (busiest < Math.floor(0.75 * limit)) return this.withRoomToSpare(baseline, round);
    return this.whenFull(baseline, { limit, latency }, cutFrom);
  }

  private whenFull(baseline: number, reading: Reading, cutFrom: Reading | undefined): number {
    const { limit, latency } = reading;
    const { tolerance } = this.settings;
    const headroom = (baseline * tolerance) / latency;
    if (headroom > 1.25) {
      this.baseline = Math.min(baseline, (baseline + latency) / 2);
      return Math.ceil(limit * Math.min(2, headroom));
    }
    if (--this.untilProbe < 0 || (cutFrom && cutsAreFutile(cutFrom, reading))) {
      this.probedFrom = reading;
      return Math.floor((0.75 * limit) / tolerance);
    }
    if (headroom >= 1) return limit * Math.sqrt(headroom);
    this.cutFrom = cutFrom ?? reading;
    return limit * Math.max(0.5, headroom);
  }

  /** Latency owes nothing to a limit that is not reached, so the limit is kept well above the demand. */
  private withRoomToSpare(baseline: number, { latency, busiest, count }: Round): number {
    const { limit, settings } = this;
    const weight = Math.min(1, Math.max(1 / 8, count / 1000));
    this.baseline =
      this.plateau.add(latency) ?? baseline - weight * Math.max(0, baseline - latency);
    // A limit that ran ahead of a growing queue would never be reached.
    if (latency > baseline * settings.tolerance) return this.saturated() ? busiest : limit;
    // It drifts back after a peak, so that the next overload is soon noticed.
    const roomy = Math.max(settings.initial, 8 * busiest, Math.floor(0.99 * limit));
    return Math.max(2 * busiest, Math.min(limit, roomy));
  }

  private probe(from: Reading, latency: number, stillQueued: boolean): number {
    const { min, tolerance } = this.settings;
    const agrees = Math.abs(Math.log(latency / (this.baseline ?? latency))) < 0.4;
    this.baseline = latency;
    if (stillQueued && this.limit > min) {
      this.confirmed = false;
      this.probedFrom = from;
      return Math.floor(0.6 * this.limit);
    }
    this.confirmed = agrees;
    this.untilProbe = agrees ? ROUNDS_BETWEEN_PROBES : FIRST_PROBE;
    return from.limit * Math.min(2, (tolerance * latency) / from.latency);
  }
}

/** A service that has become slower by nature looks overloaded at any limit. */
function cutsAreFutile(from: Reading, to: Reading): boolean {
  const share = to.limit / from.limit;
  return share <= 0.8 && to.latency >= from.latency * share ** 0.3;
}
