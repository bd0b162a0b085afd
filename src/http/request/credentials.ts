import type { Attempt } from '../../core/attempt.js';
import { outcomeOf } from '../../core/outcome.js';
import type { Policy } from '../../core/policy.js';
import { detached } from '../../core/request-deadline.js';
import { Bulkhead } from '../../policies/bulkhead/bulkhead.js';
import { CircuitBreaker } from '../../policies/circuit-breaker/circuit-breaker.js';
import { hookFailed, untilAbort } from '../hooks.js';
import type { HeadersContext, HeadersHook } from '../types.js';
import { addHeaders, type Outgoing } from './headers.js';
import { asRenewal, isRenewingFor } from './renewal.js';

/** Runs a client's `headers` and `onUnauthorized` hooks. */
export class Credentials {
  /** How many renewals have finished: a 401 for headers older than the last needs no new one. */
  version = 0;
  private readonly gates: (CircuitBreaker | Bulkhead)[];
  private renewal: Promise<unknown> | undefined;

  constructor(
    private readonly hook: HeadersHook | undefined,
    private readonly onUnauthorized: (() => unknown) | undefined,
    /** The policy in which requests hold their places while they wait for a renewal. */
    private readonly policy: Policy<unknown>,
  ) {
    this.gates = policy
      .layers()
      .filter((layer) => layer instanceof CircuitBreaker || layer instanceof Bulkhead);
  }

  get dynamic(): boolean {
    return this.hook !== undefined;
  }

  /** A 401 for the renewal's own request is final, or it would wait for itself. */
  get renewable(): boolean {
    return this.onUnauthorized !== undefined && !isRenewingFor(this);
  }

  headers(context: HeadersContext, call: Attempt): Promise<Outgoing> {
    const ask = async (): Promise<Outgoing> => {
      try {
        return addHeaders({}, await this.hook?.(context));
      } catch (error) {
        throw hookFailed('The headers hook', error);
      }
    };
    // A hook that logs in through this client would otherwise wait for the very call that it serves.
    const holdsLastPlace = this.gates.some(isShut);
    return untilAbort(call, holdsLastPlace ? asRenewal([this.policy], ask) : ask());
  }

  /** Requests that are refused together share one renewal, which no one caller's deadline binds. */
  async renew(refusedVersion: number, call: Attempt): Promise<void> {
    if (refusedVersion !== this.version) return;
    const renewal = (this.renewal ??= detached(() =>
      asRenewal([this, this.policy], () => this.onUnauthorized?.()),
    ));
    try {
      await untilAbort(call, renewal.catch(renewalFailed));
      if (refusedVersion === this.version) this.version++;
    } finally {
      if (this.renewal === renewal) this.renewal = undefined;
    }
  }
}

/** Trying a login again after it was refused could lock the account. */
function renewalFailed(cause: unknown): never {
  const error = hookFailed('The onUnauthorized hook', cause);
  throw outcomeOf(cause) === 'refused' ? Object.assign(error, { retryable: false }) : error;
}

/** Whether one more call would have to wait for those that are running. */
function isShut(gate: CircuitBreaker | Bulkhead): boolean {
  if (gate instanceof CircuitBreaker) return gate.state === 'half-open';
  const { running, limit } = gate.stats();
  return running >= limit;
}
