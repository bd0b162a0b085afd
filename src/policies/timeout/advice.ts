import { type Duration, formatDuration } from '../../core/duration.js';
import { UsageError } from '../../core/errors.js';
import { between, positiveDuration, readOptions, withDefault } from '../../core/options.js';
import { type AnyPolicy, Policy } from '../../core/policy.js';
import { Quantiles } from '../../core/quantile.js';
import { show } from '../../core/show.js';
import { watchMembers } from '../partitioned/watch-members.js';
import { Timeout } from './timeout.js';

export interface TimeoutAdvisorOptions {
  /** The share of calls that a timeout may cut, from 0.0001 to 0.5. Default: 0.001. */
  tolerance?: number | undefined;
  /** What the latency at that share is multiplied by, to leave room for a bad day. Default: 1.5. */
  headroom?: number | undefined;
  /** Nothing shorter is suggested, as a pause of the process can take that long. Default: `'50ms'`. */
  shortest?: Duration | undefined;
}

/** What has been seen of one named timeout. Times are in milliseconds. */
export interface TimeoutAdvice {
  policy: string;
  /** The timeout in force. */
  duration: number;
  /** The calls that this rests on. Older ones count for less. */
  calls: number;
  /** The share of those calls that the timeout cut, from 0 to 1. */
  cutShare: number;
  /** To within 5%. `undefined` with no calls, or where calls were cut before it could be seen. */
  latency: { p50: number | undefined; p99: number | undefined; p999: number | undefined };
  /** With `'hidden'`, so many calls are cut that nobody knows how long they would have taken. */
  verdict: 'too-few-calls' | 'hidden' | 'raise' | 'lower' | 'keep';
  /** Absent with too few calls. With `'hidden'` it is only the next value to try. */
  suggested: number | undefined;
  /** The advice in a sentence or two. */
  summary: string;
}

/** Watches timeouts. Made by `timeoutAdvisor`. */
export interface TimeoutAdvisor {
  /** One entry for each name and duration. Partitions that share both are taken together. */
  report(): TimeoutAdvice[];
  stop(): void;
}

/** A policy, something that has one (such as an HTTP client), or a list of these. */
export type AdviceTarget = AnyPolicy | { readonly policy: AnyPolicy } | readonly AdviceTarget[];

const rules = {
  tolerance: withDefault(between(0.0001, 0.5), 0.001),
  headroom: withDefault(between(1, 100), 1.5),
  shortest: withDefault(positiveDuration, '50ms'),
};
type Settings = Record<keyof typeof rules, number>;

/** A quantile means little until about this many calls can be expected beyond it. */
const TAIL_CALLS = 5;
/** Halving the record at this many times the least that is needed keeps it recent but steady. */
const MEMORY = 20;

/** The latencies seen under one name and duration. */
class Observations {
  private readonly latencies: Quantiles;
  private readonly needed: number;
  private cut = 0;

  constructor(
    private readonly policy: string,
    private readonly duration: number,
    private readonly settings: Settings,
  ) {
    this.needed = Math.ceil(TAIL_CALLS / settings.tolerance);
    this.latencies = new Quantiles(this.needed * MEMORY);
  }

  finished(elapsed: number, timedOut: boolean): void {
    const { latencies } = this;
    const expected = latencies.count + 1;
    latencies.add(elapsed);
    this.cut = ((this.cut + Number(timedOut)) * latencies.count) / expected;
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

  private judge(): [TimeoutAdvice['verdict'], number | undefined, string] {
    const { duration, needed } = this;
    const { tolerance, headroom, shortest } = this.settings;
    const tail = this.at(1 - tolerance);
    // More cuts than the whole of the needed sample may hold settle the matter early.
    if (tail === undefined && this.cut > TAIL_CALLS) {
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
    if (this.cut > (1 - share) * this.latencies.count + 1e-6) return undefined;
    const latency = this.latencies.at(share);
    return latency && Math.min(latency, this.duration);
  }
}

/** Watches the timeouts in `target` from now on, to tell what each cuts and what it should be. */
export function timeoutAdvisor(
  target: AdviceTarget,
  options?: TimeoutAdvisorOptions,
): TimeoutAdvisor {
  const settings = readOptions('timeoutAdvisor', options, rules);
  const watched = new Map<Timeout, { visits: number; stop: () => void }>();
  const records = new Map<string, Observations>();
  const keyOf = ({ name, settings: { duration } }: Timeout): string => `${duration} ${name}`;
  // What one duration hid says nothing of another, so a change starts a new record.
  const recordOf = (policy: Timeout): Observations => {
    const known = records.get(keyOf(policy));
    if (known) return known;
    const current = new Set([...watched.keys()].map(keyOf));
    for (const key of records.keys()) if (!current.has(key)) records.delete(key);
    const record = new Observations(policy.name, policy.settings.duration, settings);
    records.set(keyOf(policy), record);
    return record;
  };
  const listen = (policy: Timeout): (() => void) =>
    policy.on('finished', ({ elapsed, timedOut }) => recordOf(policy).finished(elapsed, timedOut));
  const visit = (member: AnyPolicy): (() => void) | undefined => {
    if (!(member instanceof Timeout)) return undefined;
    const watch = watched.get(member) ?? { visits: 0, stop: listen(member) };
    watched.set(member, watch);
    watch.visits++;
    return () => {
      if (--watch.visits > 0) return;
      watch.stop();
      watched.delete(member);
    };
  };
  const stops = policiesOf(target).map((policy) => watchMembers(policy, visit));
  let last: TimeoutAdvice[] | undefined;
  const report = (): TimeoutAdvice[] =>
    last ?? [...new Set([...watched.keys()].map(recordOf))].map((record) => record.advise());
  return {
    report,
    stop() {
      last = report();
      for (const stop of stops) stop();
    },
  };
}

function policiesOf(target: unknown): AnyPolicy[] {
  if (Array.isArray(target)) return target.flatMap(policiesOf);
  const policy = target instanceof Policy ? target : (target as { policy?: unknown })?.policy;
  if (policy instanceof Policy) return [policy];
  throw new UsageError(
    `timeoutAdvisor takes a policy, an HTTP client or a list of them, not ${show(target)}.`,
  );
}

/** To two digits: more would claim a precision that the estimate lacks. */
function roundUp(milliseconds: number): number {
  const step = Math.max(1, 10 ** (Math.floor(Math.log10(milliseconds)) - 1));
  return Math.ceil(milliseconds / step) * step;
}

function percent(share: number): string {
  return `${Number((share * 100).toPrecision(3))}%`;
}
