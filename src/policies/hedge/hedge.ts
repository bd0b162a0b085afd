import { AsyncFrame } from '../../core/async-frame.js';
import { Budget, type BudgetOptions, budgetRule } from '../../core/budget.js';
import { ConfiguredPolicy, type PolicyOptions } from '../../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../../core/contract.js';
import type { Duration } from '../../core/duration.js';
import { duration, flag, integer, type Rule, withDefault } from '../../core/options.js';
import type { PolicyStats } from '../../core/policy.js';
import { Quantiles } from '../../core/quantile.js';
import { sleep } from '../../core/scope.js';

export interface HedgeOptions extends PolicyOptions {
  /** How long to wait before each further attempt. `'p95'` learns it, from 20 calls on. */
  after: Duration | 'p95';
  /** Whether calls may be hedged when `run` does not say. Default: false. */
  idempotent?: boolean;
  /** The most attempts, counting the first. Default: 2. */
  attempts?: number;
  /** Default: 10% of calls plus 1 a second, over 10 s. `false` lifts it. */
  budget?: BudgetOptions | false;
}

export interface HedgeEvents {
  hedged: { policy: string; attempt: number; after: number };
}

export interface HedgeStats extends PolicyStats {
  calls: number;
  hedges: number;
  /** Calls that a hedge answered first. */
  wins: number;
  overBudget: number;
  /** Calls that went unhedged because nothing said that they were idempotent. */
  notIdempotent: number;
  /** The wait in force, in milliseconds, once it is known. */
  after: number | undefined;
}

const after: Rule<number | 'p95'> = (value, label) =>
  value === 'p95' ? value : duration(value, `${label}, if not 'p95',`);
const rules = {
  after,
  idempotent: withDefault(flag, false),
  attempts: withDefault(integer(1), 2),
  budget: budgetRule(0.1, 1),
};
type Parts = { options: HedgeOptions; rules: typeof rules; events: HedgeEvents };

const FEWEST_SAMPLES = 20;

/** Races a second attempt against a slow one. Made by `hedge`. */
export class Hedge extends ConfiguredPolicy<Parts> {
  private readonly counts = { calls: 0, hedges: 0, wins: 0, overBudget: 0, notIdempotent: 0 };
  private readonly budget = new Budget(this.settings.budget);
  private readonly latencies = new Quantiles(2000);
  private learned: number | undefined = undefined;

  constructor(options: HedgeOptions) {
    super('hedge', rules, options);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    const { options, request } = call.run;
    const idempotent = options.idempotent ?? this.settings.idempotent;
    this.counts.calls++;
    if (idempotent) call.run.declareIdempotent(true);
    else this.counts.notIdempotent++;
    if (!idempotent || request?.isRetry) return next.proceed(call, reply);
    new AsyncFrame(call, next, reply).start((frame) => this.race(frame));
  }

  stats(): HedgeStats {
    return { kind: this.kind, name: this.name, ...this.counts, after: this.delay };
  }

  /** @internal */
  protected override reconfigured(): void {
    this.budget.limitTo(this.settings.budget);
  }

  private get delay(): number | undefined {
    return this.settings.after === 'p95' ? this.learned : this.settings.after;
  }

  /** The first success or refusal wins. Any other failure waits for the attempts still running. */
  private race(frame: AsyncFrame): Promise<unknown> {
    const { clock } = this.environment;
    const startedAt = clock.now();
    this.budget.earn(startedAt);
    return new Promise((resolve, reject) => {
      let running = 0;
      let decided = false;
      const launch = (attempt: number): void => {
        running++;
        frame.next().then(
          (value) => {
            if (!decided) this.won(attempt, clock.now() - startedAt);
            decided = true;
            resolve(value);
          },
          (error) => {
            if (--running > 0 && frame.outcomeOf(error) !== 'refused') return;
            decided = true;
            reject(error);
          },
        );
        const { delay } = this;
        if (delay === undefined || attempt >= this.settings.attempts) return;
        sleep(clock, delay, frame.inner).then(
          () => !decided && this.mayHedge(attempt + 1, delay) && launch(attempt + 1),
          () => {},
        );
      };
      launch(1);
    });
  }

  private mayHedge(attempt: number, after: number): boolean {
    if (!this.budget.spend(this.environment.clock.now())) {
      this.counts.overBudget++;
      return false;
    }
    this.counts.hedges++;
    this.events.emit('hedged', { policy: this.name, attempt, after });
    return true;
  }

  private won(attempt: number, elapsed: number): void {
    if (attempt > 1) this.counts.wins++;
    if (this.settings.after !== 'p95') return;
    // Timed from the call's start: a hedge's own quick time would drag the estimate down.
    this.latencies.add(elapsed);
    const due = this.learned === undefined || this.counts.calls % 16 === 0;
    if (due && this.latencies.count >= FEWEST_SAMPLES) this.learned = this.latencies.at(0.95);
  }
}

/** Starts another attempt when an idempotent call is slow. The first answer wins, and the rest are aborted. */
export function hedge(options: HedgeOptions): Hedge {
  return new Hedge(options);
}
