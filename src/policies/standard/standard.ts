import { type Changes, type PolicyOptions, policyRules } from '../../core/configured-policy.js';
import type { Layer } from '../../core/contract.js';
import type { Duration } from '../../core/duration.js';
import {
  optional,
  orFalse,
  positiveDuration,
  readOptions,
  rule,
  withDefault,
} from '../../core/options.js';
import { type Bulkhead, type BulkheadOptions, bulkhead } from '../bulkhead/bulkhead.js';
import { CircuitBreaker, circuitBreaker } from '../circuit-breaker/circuit-breaker.js';
import type { CircuitBreakerOptions } from '../circuit-breaker/options.js';
import { Pipeline } from '../pipeline/pipeline.js';
import { type RetryOptions, retryRules } from '../retry/options.js';
import { type Retry, retry } from '../retry/retry.js';
import { type Timeout, timeout } from '../timeout/timeout.js';

export interface StandardOptions extends PolicyOptions {
  /** Whether running the action twice is harmless. */
  idempotent: boolean;
  /** The time for the whole call. Default: `'30s'`. */
  timeout?: Duration | undefined;
  /** The time for each attempt. Default: `'10s'`. */
  attemptTimeout?: Duration | undefined;
  /** Default: the defaults of `retry`. `false` leaves it out. */
  retry?: Changes<RetryOptions> | false | undefined;
  /** Options, or a breaker to share. Default: the defaults of `circuitBreaker`. `false` leaves it out. */
  circuitBreaker?: Changes<CircuitBreakerOptions> | CircuitBreaker | false | undefined;
  /** Default: 100 running and 1,000 queued. `false` leaves it out. */
  bulkhead?: Changes<BulkheadOptions> | false | undefined;
}

/** What a standard pipeline's `configure` takes. */
export interface StandardChanges {
  timeout?: Duration;
  attemptTimeout?: Duration;
  retry?: Changes<RetryOptions>;
  circuitBreaker?: Changes<CircuitBreakerOptions>;
  bulkhead?: Changes<BulkheadOptions>;
}

const part = optional(
  orFalse(
    rule<object>(
      'an object of options, or false',
      (value) => typeof value === 'object' && value !== null,
    ),
  ),
);
const rules = {
  idempotent: retryRules.idempotent,
  timeout: withDefault(positiveDuration, '30s'),
  attemptTimeout: withDefault(positiveDuration, '10s'),
  retry: part,
  circuitBreaker: part,
  bulkhead: part,
  ...policyRules,
};

/** Tells the rest of the pipeline whether the action is idempotent, where no `retry` is there to. */
const declaring = (idempotent: boolean): Layer => ({
  execute(call, next, reply) {
    call.run.declareIdempotent(idempotent);
    next.proceed(call, reply);
  },
});

/** The pipeline that suits most calls. Made by `standard`. Its members are named `NAME.retry` and so on. */
export class Standard extends Pipeline<(Timeout | Retry | CircuitBreaker | Bulkhead)[]> {
  override readonly kind: string = 'standard';
  /** The breaker, unless it was left out. */
  readonly circuitBreaker: CircuitBreaker | undefined;
  private readonly first: readonly Layer[];

  constructor(options: StandardOptions) {
    const {
      name = 'standard',
      clock,
      logger,
      idempotent,
      ...parts
    } = readOptions('standard', options, rules);
    const named = (member: string): PolicyOptions => ({ name: `${name}.${member}`, clock, logger });
    const breaker =
      parts.circuitBreaker instanceof CircuitBreaker
        ? parts.circuitBreaker
        : parts.circuitBreaker !== false &&
          circuitBreaker({ ...named('circuitBreaker'), ...parts.circuitBreaker });
    const members = [
      timeout(parts.timeout, named('timeout')),
      parts.retry !== false && retry({ ...named('retry'), idempotent, ...parts.retry }),
      breaker,
      parts.bulkhead !== false &&
        bulkhead({ ...named('bulkhead'), running: 100, queued: 1000, ...parts.bulkhead }),
      timeout(parts.attemptTimeout, named('attemptTimeout')),
    ];
    super(
      members.filter((member) => member !== false),
      { name, clock, logger },
    );
    this.circuitBreaker = breaker || undefined;
    this.first = parts.retry === false ? [declaring(idempotent)] : [];
  }

  /** @internal */
  override layers(): readonly Layer[] {
    return [...this.first, ...super.layers()];
  }

  /** Changes limits live, all or none: `configure({ attemptTimeout: '2s', retry: { attempts: 5 } })`. */
  override configure(changes: StandardChanges): void {
    const byMember = Object.entries(changes).map(([member, change]) => [
      (member === 'circuitBreaker' && this.circuitBreaker?.name) || `${this.name}.${member}`,
      member === 'timeout' || member === 'attemptTimeout' ? { duration: change } : change,
    ]);
    super.configure(Object.fromEntries(byMember));
  }
}

/** 30 s in all, a retry, a breaker, a bulkhead of 100 running and 1,000 queued, and 10 s an attempt. */
export function standard(options: StandardOptions): Standard {
  return new Standard(options);
}
