/** Clean batches in a row, after contention, before one more may run at the same time. */
const CALM_BATCHES = 50;

/** Learns how large and how many batches the handlers can bear. No I/O. */
export class Throttle {
  /** The most events in the next batch. */
  size: number;
  /** The most batches at once. */
  width: number;
  private calm = 0;

  constructor(
    private readonly largest: number,
    private readonly widest: number,
  ) {
    this.size = largest;
    this.width = widest;
  }

  /** Batches fought over rows. One at a time cannot deadlock, and smaller ones meet less often. */
  contended(size: number): void {
    this.shrinkTo(size / 2);
    this.width = 1;
    this.calm = 0;
  }

  shrinkTo(size: number): void {
    this.size = Math.max(1, Math.min(this.size, Math.floor(size)));
  }

  /** A batch committed, having used this share of the time that one may take. */
  committed(size: number, shareOfBudget: number): void {
    if (size >= this.size && shareOfBudget < 0.4) {
      this.size = Math.min(this.largest, Math.ceil(this.size * 1.25));
    }
    if (++this.calm % CALM_BATCHES === 0) this.width = Math.min(this.widest, this.width + 1);
  }
}
