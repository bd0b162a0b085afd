import { formatDuration } from '../../core/duration.js';
import { Quantiles } from '../../core/quantile.js';
import type { TimeoutEvents } from './timeout.js';

/** What has been seen of one named timeout. Times are in milliseconds. */
export interface TimeoutAdvice {
  policy: string;
  /** The timeout in force. */
  duration: number;
  /** The calls that were answered or cut. Older ones count for less. */
  calls: number;
  /** The share of those calls that the timeout cut, from 0 to 1. */
  cutShare: number;
  /** To within 5%. `undefined` with no calls, or where calls were cut before it could be seen. */
  latency: { p50: number | undefined; p99: number | undefined; p999: number | undefined };
  /** With `'hidden'`, so many calls are cut that nobody knows how long they would have taken. */
  verdict: 'too-few-calls' | 'hidden' | 'raise' | 'lower' | 'keep';
  /** Absent with too few calls. With `'hidden'` it is at most the next value to try. */
  suggested: number | undefined;
  /** The advice in a sentence or two. */
  summary: string;
}

type Settings = Record<'tolerance' | 'headroom' | 'shortest', number>;

/** A quantile means little until about this many calls can be expected beyond it. */
const TAIL_CALLS = 5;
/** Halving the record at this many times the least that is needed keeps it recent but steady. */
const MEMORY = 20;
/** Quantiles err upward, so a call this close to one may be beyond it. */
const NEAR = 0.9;

/** The latencies seen under one name and duration. */
export class Observations {
  private readonly latencies: Quantiles;
  private readonly needed: number;
  private cut = 0;
  private cutElsewhere = 0;

  constructor(
    private readonly policy: string,
    private readonly duration: number,
    private readonly settings: Settings,
  ) {
    this.needed = Math.ceil(TAIL_CALLS / settings.tolerance);
    this.latencies = new Quantiles(this.needed * MEMORY);
  }

  finished({ elapsed, timedOut, outcome }: TimeoutEvents['finished']): void {
    // A rejection or a dead connection fails at once, which says nothing of how long an answer takes.
    if (timedOut || outcome === undefined || outcome === 'refused') this.add(elapsed, +timedOut, 0);
  }

  /** A call given up early could have been any call. One given up late was among the slowest. */
  abandoned(elapsed: number): void {
    const tail = this.latencies.at(1 - this.settings.tolerance) ?? 0;
    if (elapsed >= tail * NEAR) this.add(elapsed, 0, 1);
  }

  advise(): TimeoutAdvice {
    const { policy, duration } = this;
    const { count } = this.latencies;
    const latency = { p50: this.at(0.5), p99: this.at(0.99), p999: this.at(0.999) };
    const seen = { policy, duration, calls: Math.round(count), cutShare: this.cut / (count || 1) };
    const [verdict, suggested, advice] = this.judge();
    const facts = `${formatDuration(duration)} cuts ${percent(seen.cutShare)} of ${seen.calls} calls.`;
    return { ...seen, latency, verdict, suggested, summary: `${facts} ${advice}` };
  }

  private add(elapsed: number, cut: number, cutElsewhere: number): void {
    const expected = this.latencies.count + 1;
    this.latencies.add(elapsed);
    const kept = this.latencies.count / expected;
    this.cut = (this.cut + cut) * kept;
    this.cutElsewhere = (this.cutElsewhere + cutElsewhere) * kept;
  }

  private judge(): [TimeoutAdvice['verdict'], number | undefined, string] {
    const { duration, needed } = this;
    const { tolerance, headroom, shortest } = this.settings;
    const tail = this.at(1 - tolerance);
    // More cuts than the whole of the needed sample may hold settle the matter early.
    if (tail === undefined && this.cut + this.cutElsewhere > TAIL_CALLS) {
      if (this.cutElsewhere > this.cut) {
        const share = percent(this.cutElsewhere / this.latencies.count);
        const advice = `A caller, hedge or outer limit ends the slowest ${share} first, so how long they would take is unknown.`;
        return ['hidden', undefined, advice];
      }
      const next = roundUp(duration * 2);
      const advice = `How long those would take is unknown. Unless the service is down, try ${formatDuration(next)} and look again.`;
      return ['hidden', next, advice];
    }
    if (tail === undefined || this.latencies.count < needed) {
      return ['too-few-calls', undefined, `A suggestion needs ${needed} calls.`];
    }
    const suggested = roundUp(Math.max(shortest, tail * headroom));
    const basis = `All but ${percent(tolerance)} end within ${formatDuration(tail)}`;
    if (duration >= suggested * 0.8 && duration <= suggested * 2) {
      return ['keep', duration, `${basis}: keep it.`];
    }
    const verdict = duration < suggested ? 'raise' : 'lower';
    return [verdict, suggested, `${basis}: ${verdict} it to ${formatDuration(suggested)}.`];
  }

  /** A cut call tells only that it would have taken longer, so no quantile among them is known. */
  private at(share: number): number | undefined {
    if (this.cut + this.cutElsewhere > (1 - share) * this.latencies.count + 1e-6) return undefined;
    const latency = this.latencies.at(share);
    return latency && Math.min(latency, this.duration);
  }
}

/** To two digits: more would claim a precision that the estimate lacks. */
function roundUp(milliseconds: number): number {
  const step = Math.max(1, 10 ** (Math.floor(Math.log10(milliseconds)) - 1));
  return Math.ceil(milliseconds / step) * step;
}

function percent(share: number): string {
  return `${Number((share * 100).toPrecision(3))}%`;
}
