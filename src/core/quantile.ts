const GROWTH = 1.05;
const SMALLEST = 0.01;
const BUCKETS = 460;

/** Estimates quantiles of durations from 10 µs to 14 hours, to within 5%, in fixed memory. */
export class Quantiles {
  /** The weight of the samples held. */
  count = 0;
  private readonly buckets = new Float64Array(BUCKETS);

  /** Each time that `memory` samples are held, all are halved, so that recent ones count most. */
  constructor(private readonly memory = Infinity) {}

  add(milliseconds: number): void {
    const exact = Math.ceil(Math.log(milliseconds / SMALLEST) / Math.log(GROWTH));
    const index = Math.min(BUCKETS - 1, Math.max(0, exact));
    this.buckets[index] = (this.buckets[index] ?? 0) + 1;
    if (++this.count < this.memory) return;
    this.buckets.set(this.buckets.map((weight) => weight / 2));
    this.count /= 2;
  }

  /** The duration that `share` of the samples are at or below, or `undefined` with no samples. */
  at(share: number): number | undefined {
    if (this.count === 0) return undefined;
    let left = share * this.count;
    const index = this.buckets.findIndex((weight) => weight > 0 && (left -= weight) <= 1e-6);
    return SMALLEST * GROWTH ** (index < 0 ? BUCKETS - 1 : index);
  }
}
