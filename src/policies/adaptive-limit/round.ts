const FEWEST_CALLS = 20;
const MOST_CALLS = 2000;
/** The standard error that a mean may have, as a share of it: for a close call, and for a clear one. */
const FINE = 0.07;
const COARSE = 0.15;
/** With this weight, a tenth of calls timing out or turned away counts as twice the latency. */
const OVERLOAD_WEIGHT = 10;

/** The calls that one limit is judged by. The more their latencies vary, the more are needed. */
export class Round {
  /** The most calls that ran at once. */
  busiest = 0;
  count = 0;
  private total = 0;
  private squares = 0;
  private overloads = 0;

  constructor(
    /** How many calls to pass over first, as they ran under the last limit. */
    private unsettled = 0,
    /** The variance that earlier rounds saw: a short one can miss the rare slow calls altogether. */
    private readonly expectedVariance = 0,
    /** The latency on either side of which the decision differs. */
    private readonly pivot = Infinity,
  ) {}

  get overloadShare(): number {
    return this.overloads / this.count;
  }

  /** The mean latency, raised by signs of overload. */
  get latency(): number {
    // The floor keeps ratios finite on a clock that has not moved.
    const mean = Math.max(this.total / this.count, 1e-6);
    return mean * (1 + OVERLOAD_WEIGHT * this.overloadShare);
  }

  /** Adds a call, and says whether the round now has enough. */
  add(latency: number, running: number, overloaded: boolean): boolean {
    if (this.unsettled-- > 0) return false;
    this.count++;
    this.total += latency;
    this.squares += latency ** 2;
    this.busiest = Math.max(this.busiest, running);
    if (overloaded) this.overloads++;
    if (this.count < Math.max(FEWEST_CALLS, this.busiest)) return false;
    if (this.overloadShare > 0.75 || this.count >= MOST_CALLS) return true;
    const distance = Math.abs(Math.log(this.latency / this.pivot));
    return Math.sqrt(this.variance / this.count) <= Math.max(FINE, Math.min(COARSE, distance / 4));
  }

  next(unsettled: number, pivot: number): Round {
    return new Round(unsettled, 0.9 * Math.min(this.variance, MOST_CALLS * FINE ** 2), pivot);
  }

  /** The variance of `latency` for one call, relative to its square. */
  private get variance(): number {
    const { count, total, squares, overloadShare: share } = this;
    const ofTimes = total === 0 ? 0 : (count * squares) / total ** 2 - 1;
    const ofOverloads = (share * (1 - share)) / (1 / OVERLOAD_WEIGHT + share) ** 2;
    return Math.max(this.expectedVariance, ofTimes + ofOverloads);
  }
}
