import { AsyncFrame } from '../core/async-frame.js';
import { ConfiguredPolicy, type PolicyOptions } from '../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../core/contract.js';
import type { Duration } from '../core/duration.js';
import { type Outcome, TrysailError, UsageError } from '../core/errors.js';
import { between, duration, integer, type Settings, withDefault } from '../core/options.js';
import type { PolicyStats } from '../core/policy.js';
import { sleep } from '../core/scope.js';
import { seededRandom } from './seeded-random.js';

/** Each fault is given as the share of calls that meet it, from 0 (the default) to 1. */
export interface ChaosOptions extends PolicyOptions {
  /** The same seed gives the same faults to the same sequence of calls. */
  seed: number;
  /** Fails as `'not-run'`, without running the action. */
  notRun?: number;
  /** Fails as `'refused'`, without running the action. */
  refuse?: number;
  /** Fails as `'unknown'`, without running the action. */
  lostRequest?: number;
  /** Runs the action, and then fails as `'unknown'`. */
  lostReply?: number;
  /** Never answers: only a timeout or an abort ends the call. */
  hang?: number;
  /** Waits for `delay`, and then runs the action. */
  slow?: number;
  /** Default: `'1s'`. */
  delay?: Duration;
}

const FAULTS = ['notRun', 'refuse', 'lostRequest', 'lostReply', 'hang', 'slow'] as const;
export type ChaosFault = (typeof FAULTS)[number];

export interface ChaosStats extends PolicyStats {
  calls: number;
  faults: Record<ChaosFault, number>;
}

const share = withDefault(between(0, 1), 0);
const rules = {
  seed: integer(0),
  notRun: share,
  refuse: share,
  lostRequest: share,
  lostReply: share,
  hang: share,
  slow: share,
  delay: withDefault(duration, '1s'),
};
type Parts = {
  options: ChaosOptions;
  rules: typeof rules;
  events: { injected: { policy: string; fault: ChaosFault } };
};

const OUTCOMES: Partial<Record<ChaosFault, Outcome>> = { notRun: 'not-run', refuse: 'refused' };

/** Injects faults. Made by `chaos`. */
export class Chaos extends ConfiguredPolicy<Parts> {
  private calls = 0;
  private readonly faults = {
    notRun: 0,
    refuse: 0,
    lostRequest: 0,
    lostReply: 0,
    hang: 0,
    slow: 0,
  };
  private readonly random = seededRandom(this.settings.seed);

  constructor(options: ChaosOptions) {
    super('chaos', rules, options);
    this.check(this.settings);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    this.calls++;
    let draw = this.random();
    const fault = FAULTS.find((candidate) => (draw -= this.settings[candidate]) < 0);
    if (fault === undefined) return next.proceed(call, reply);
    this.faults[fault]++;
    this.events.emit('injected', { policy: this.name, fault });
    new AsyncFrame(call, next, reply).start((frame) => this.inject(fault, frame));
  }

  stats(): ChaosStats {
    return { kind: this.kind, name: this.name, calls: this.calls, faults: { ...this.faults } };
  }

  /** @internal */
  protected override check(settings: Settings<typeof rules>): void {
    if (FAULTS.reduce((sum, fault) => sum + settings[fault], 0) > 1 + 1e-9) {
      throw new UsageError('chaos: the shares of the faults add up to more than 1.');
    }
  }

  private async inject(fault: ChaosFault, frame: AsyncFrame): Promise<unknown> {
    const { run } = frame.inner;
    if (fault === 'slow') {
      await sleep(this.environment.clock, this.settings.delay, frame.inner);
      return frame.next();
    }
    if (fault === 'lostReply') await frame.next().catch(() => {});
    else run.attempts++;
    const outcome = OUTCOMES[fault] ?? 'unknown';
    run.doubt ||= outcome === 'unknown';
    if (fault === 'hang') await new Promise(() => {});
    throw new TrysailError(`"${this.name}" injected the fault ${fault}.`, {
      code: 'CHAOS',
      outcome,
      policy: this.name,
    });
  }
}

/** A policy that makes calls fail in seeded, repeatable ways. Put it innermost, where the network would be. */
export function chaos(options: ChaosOptions): Chaos {
  return new Chaos(options);
}
