import { ConfiguredPolicy } from '../../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../../core/contract.js';
import { RejectedError, stackless } from '../../core/errors.js';
import { Circuit } from './circuit.js';
import { BreakerFrame } from './frame.js';
import { LatencyBaseline } from './latency-baseline.js';
import {
  breakerRules,
  type CircuitBreakerEvents,
  type CircuitBreakerOptions,
  type CircuitBreakerStats,
  type CircuitState,
} from './options.js';
import { CircuitReporter } from './reporter.js';

type Parts = {
  options: CircuitBreakerOptions;
  rules: typeof breakerRules;
  events: CircuitBreakerEvents;
};

/** Stops calling a failing service, and lets it rest. Made by `circuitBreaker`. */
export class CircuitBreaker extends ConfiguredPolicy<Parts> {
  private calls = 0;
  private openings = 0;
  private rejected = 0;
  private readonly reporter = new CircuitReporter(this.name, this.environment.logger);
  private readonly circuit: Circuit = new Circuit(this.settings, (from, to) => {
    if (to === 'open') this.openings++;
    this.reporter.changed(this.circuit, from);
    this.events.emit('stateChanged', { policy: this.name, from, to });
  });
  private readonly shared = {
    circuit: this.circuit,
    baseline: new LatencyBaseline(),
    ...this.environment,
  };
  private readonly openMessage =
    `"${this.name}" is open because the service was failing, so the call was not made. Try again later.`;

  constructor(options?: CircuitBreakerOptions) {
    super('circuitBreaker', breakerRules, options);
  }

  get state(): CircuitState {
    this.circuit.refresh(this.now());
    return this.circuit.state;
  }

  /** Holds the breaker open until `reset`. */
  isolate(): void {
    this.circuit.isolated = true;
    this.circuit.become('open', this.now());
  }

  /** Closes the breaker and forgets past failures. */
  reset(): void {
    this.circuit.isolated = false;
    this.circuit.become('closed', this.now());
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    const { circuit, shared } = this;
    if (circuit.state !== 'closed') {
      const now = this.now();
      if (!circuit.admitProbe(now)) return reply.fail(this.reject(now), 'not-run');
      // A listener for the change to half-open may have aborted this very call.
      if (call.cause)
        return new BreakerFrame(shared, call, reply, now).fail(call.reason, 'not-run');
    }
    // Reading the clock twice is a fifth of a whole pipeline's cost, so most calls go untimed.
    const timed =
      call.run.canAbort(call) ||
      circuit.settings.slowCall !== undefined ||
      shared.baseline.wantsSample(++this.calls);
    const startedAt = timed ? call.run.now(shared.clock) : undefined;
    next.layer.execute(call, next.rest, new BreakerFrame(shared, call, reply, startedAt));
  }

  stats(): CircuitBreakerStats {
    const { kind, name, state, openings, rejected } = this;
    const { recent, isolated } = this.circuit;
    recent.advance(this.now());
    return {
      kind,
      name,
      state,
      isolated,
      recentCalls: recent.calls,
      recentFailures: recent.marked,
      openings,
      rejected,
    };
  }

  /** @internal */
  override holdsState(): boolean {
    return this.state === 'open';
  }

  /** @internal */
  protected override reconfigured(): void {
    this.circuit.settings = this.settings;
    this.circuit.recent.length = this.settings.window;
  }

  private now(): number {
    return this.environment.clock.now();
  }

  private reject(now: number): RejectedError {
    const { circuit, name: policy } = this;
    const retryAfter =
      circuit.state === 'open' && !circuit.isolated ? circuit.retryAfter(now) : undefined;
    const message = circuit.isolated
      ? `"${policy}" is isolated, so the call was not made. Call reset() to close it.`
      : this.openMessage;
    this.rejected++;
    if (this.events.active) this.events.emit('rejected', { policy, retryAfter });
    return stackless(RejectedError, message, {
      code: 'CIRCUIT_OPEN',
      outcome: 'not-run',
      policy,
      retryAfter,
    });
  }
}

/** Fails calls at once, with a `RejectedError`, while the service behind it is failing. */
export function circuitBreaker(options?: CircuitBreakerOptions): CircuitBreaker {
  return new CircuitBreaker(options);
}
