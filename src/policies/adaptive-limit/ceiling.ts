/** Rounds for which a limit that was too high is not tried again. */
const MEMORY = 15;
/** A rise this great in the share of overloaded calls is put down to the limit. */
const JUMP = 0.15;

/**
 * Some services turn calls away past a fixed number, with no rise in latency to warn of it. This
 * remembers where that happened, so that the limit closes in on the number and then stays below it.
 */
export class Ceiling {
  private tooHigh = Infinity;
  private age = 0;
  private last = { limit: Infinity, overloadShare: 0 };

  /** Takes each round. If a rise in the limit brought overload, returns the limit to go back to. */
  retreat(limit: number, overloadShare: number): number | undefined {
    const { last } = this;
    this.last = { limit, overloadShare };
    this.age++;
    if (limit > last.limit && overloadShare > last.overloadShare + JUMP) {
      this.tooHigh = limit;
      this.age = 0;
      return last.limit;
    }
    if (limit >= this.tooHigh) this.tooHigh = Infinity;
    return undefined;
  }

  /** The furthest that this limit may rise. */
  above(limit: number): number {
    return this.age > MEMORY ? this.tooHigh : Math.floor((limit + this.tooHigh) / 2);
  }
}
