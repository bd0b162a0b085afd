import type { ManualClock } from 'trysail/testing';

/** Seeded numbers above 0 and below 1. */
export function seeded(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b9) || 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** How a call's time varies around its mean, which each of these keeps at 1. */
export const SHAPES = {
  steady: (random: () => number) => 0.9 + 0.2 * random(),
  exponential: (random: () => number) => -Math.log(random()),
  /** Quick routes beside one that is 40 times slower. */
  mixed: (random: () => number) => (random() < 0.1 ? 40 : 1) / 4.9,
};

/** A service with a number of workers and a queue without end, on a manual clock. */
export class SimulatedService {
  private busy = 0;
  private readonly waiting: (() => void)[] = [];
  private readonly random: () => number;

  constructor(
    private readonly clock: ManualClock,
    public workers: number,
    /** The mean time of a call, in milliseconds. */
    public time: number,
    private readonly shape: keyof typeof SHAPES = 'steady',
    seed = 1,
  ) {
    this.random = seeded(seed);
  }

  /** Calls a second. */
  get capacity(): number {
    return (this.workers * 1000) / this.time;
  }

  readonly work = (): Promise<void> =>
    new Promise((resolve) => {
      this.waiting.push(resolve);
      this.startWaiting();
    });

  private startWaiting(): void {
    while (this.busy < this.workers && this.waiting.length > 0) {
      const done = this.waiting.shift();
      this.busy++;
      this.clock.setTimer(() => {
        this.busy--;
        this.startWaiting();
        done?.();
      }, this.time * SHAPES[this.shape](this.random));
    }
  }
}

export interface Spell {
  /** Successes a second. */
  goodput: number;
  /** The share of calls that failed. */
  failed: number;
  mean: number;
  p99: number;
}

/** Makes a function that offers calls at random instants, `rate` a second, and reports on those that end meanwhile. */
export function loadOn(
  clock: ManualClock,
  call: () => Promise<boolean>,
  seed = 2,
): (rate: number, seconds: number) => Promise<Spell> {
  const random = seeded(seed);
  let latencies: number[] = [];
  let failures = 0;

  return async (rate, seconds) => {
    latencies = [];
    failures = 0;
    const arrive = (): void => {
      const startedAt = clock.now();
      void call().then((ok) => (ok ? latencies.push(clock.now() - startedAt) : failures++));
      timer = clock.setTimer(arrive, (SHAPES.exponential(random) * 1000) / rate);
    };
    let timer = clock.setTimer(arrive, 0);
    await clock.advance(seconds * 1000);
    timer.cancel();
    const sorted = latencies.toSorted((a, b) => a - b);
    return {
      goodput: sorted.length / seconds,
      failed: failures / (failures + sorted.length),
      mean: sorted.reduce((sum, latency) => sum + latency, 0) / sorted.length,
      p99: sorted[Math.floor(0.99 * sorted.length)] ?? Number.NaN,
    };
  };
}
