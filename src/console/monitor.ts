import type { CallScope, Layer, Next, Reply } from '../core/contract.js';
import { type AnyPolicy, Policy } from '../core/policy.js';
import { Quantiles } from '../core/quantile.js';
import { CircuitBreaker } from '../policies/circuit-breaker/circuit-breaker.js';
import { watchMembers } from '../policies/partitioned/watch-members.js';
import { timeoutAdvisor } from '../policies/timeout/advice.js';
import { Timeout } from '../policies/timeout/timeout.js';
import { type PolicyView, SAMPLES_KEPT, type Sample } from './protocol.js';

const STATES = ['closed', 'half-open', 'open'] as const;
const COUNTED_AS = { refused: 'refused', unknown: 'failed', 'not-run': 'notRun' } as const;

const noCalls = (): Record<'succeeded' | 'degraded' | 'refused' | 'failed' | 'notRun', number> => ({
  succeeded: 0,
  degraded: 0,
  refused: 0,
  failed: 0,
  notRun: 0,
});

/** Counts one policy's calls, and keeps its last five minutes in fixed memory. */
export class Monitor implements Layer {
  private readonly samples: Sample[] = [];
  private readonly members: AnyPolicy[];
  private readonly breakers = new Set<CircuitBreaker>();
  /** The innermost, which times each attempt. */
  private readonly timeout: Timeout | undefined;
  private readonly advisor: ReturnType<typeof timeoutAdvisor> | undefined;
  private readonly stops: (() => void)[];
  private calls = noCalls();
  private latency = new Quantiles();
  private worstState = 0;

  constructor(
    private readonly name: string,
    private readonly policy: AnyPolicy,
  ) {
    this.members = policy.layers().filter((layer) => layer instanceof Policy);
    this.timeout = this.members.findLast((member) => member instanceof Timeout);
    this.advisor = this.timeout && timeoutAdvisor(this.timeout);
    this.stops = [
      () => this.advisor?.stop(),
      policy.observe(this),
      watchMembers(policy, (member) =>
        member instanceof CircuitBreaker ? this.watchBreaker(member) : undefined,
      ),
    ];
    const stopTiming = this.timeout?.on('finished', ({ elapsed, outcome, timedOut }) => {
      // A breaker's instant rejections would make a dead service look fast.
      if (timedOut || outcome !== 'not-run') this.latency.add(elapsed);
    });
    if (stopTiming) this.stops.push(stopTiming);
  }

  execute(call: CallScope, next: Next, reply: Reply): void {
    const { clock } = this.policy.environment;
    const startedAt = this.timeout ? undefined : call.run.now(clock);
    const count = (kind: keyof Monitor['calls']): void => {
      this.calls[kind]++;
      if (startedAt !== undefined && kind !== 'notRun') this.latency.add(clock.now() - startedAt);
    };
    next.proceed(call, {
      succeed(value) {
        count(call.run.degraded ? 'degraded' : 'succeeded');
        reply.succeed(value);
      },
      fail(error, outcome) {
        count(COUNTED_AS[outcome]);
        reply.fail(error, outcome);
      },
      linger: (work) => reply.linger(work),
    });
  }

  /** Ends the current sample, which has lasted `seconds`. */
  sample(time: number, seconds: number): void {
    for (const { state } of this.breakers) this.noteState(state);
    const rates = this.calls;
    for (const kind of Object.keys(rates) as (keyof typeof rates)[])
      rates[kind] = tidy(rates[kind] / seconds);
    const timeout = this.timeout?.stats().duration ?? null;
    const quantile = (share: number): number | null => {
      const estimate = this.latency.at(share);
      // An estimate rounds up, which would show calls outliving their timeout.
      return estimate === undefined ? null : tidy(Math.min(estimate, timeout ?? Infinity));
    };
    this.samples.push({
      number: (this.samples.at(-1)?.number ?? 0) + 1,
      time,
      ...rates,
      median: quantile(0.5),
      p99: quantile(0.99),
      timeout,
      breaker: this.breakers.size > 0 ? (STATES[this.worstState] ?? null) : null,
    });
    if (this.samples.length > SAMPLES_KEPT) this.samples.shift();
    this.calls = noCalls();
    this.latency = new Quantiles();
    this.worstState = 0;
  }

  view(after: number): PolicyView {
    const members = this.members.map((member) => member.stats());
    const advice = this.advisor
      ?.report()
      .find(({ verdict }) => verdict !== 'too-few-calls')?.summary;
    return {
      name: this.name,
      members,
      advice,
      samples: this.samples.filter(({ number }) => number > after),
    };
  }

  stop(): void {
    for (const stop of this.stops.splice(0)) stop();
  }

  private watchBreaker(breaker: CircuitBreaker): () => void {
    this.breakers.add(breaker);
    // It may open and close again between two samples.
    const stop = breaker.on('stateChanged', ({ to }) => this.noteState(to));
    return () => {
      stop();
      this.breakers.delete(breaker);
    };
  }

  private noteState(state: (typeof STATES)[number]): void {
    this.worstState = Math.max(this.worstState, STATES.indexOf(state));
  }
}

const tidy = (value: number): number => Math.round(value * 100) / 100;
