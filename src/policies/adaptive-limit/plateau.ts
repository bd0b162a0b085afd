const ROUNDS = 8;
/** A load one in a hundred past capacity lengthens its queue by more than this in `ROUNDS`. */
const GROWTH = 1.05;

/**
 * Tells a service that has become slower from one with a queue that builds slowly. The first
 * settles at a new latency, and the second never does.
 */
export class Plateau {
  private rounds = 0;
  private total = 0;
  private earlier = 0;

  /** Takes a round's latency. Returns the mean of the last rounds, if that has stopped growing. */
  add(latency: number): number | undefined {
    this.total += latency;
    if (++this.rounds < ROUNDS) return undefined;
    const { earlier } = this;
    const mean = (this.earlier = this.total / ROUNDS);
    this.rounds = this.total = 0;
    return mean <= GROWTH * earlier ? mean : undefined;
  }
}
