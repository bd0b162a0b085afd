import type { Duration } from './duration.js';
import type { Environment } from './environment.js';
import { RejectedError } from './errors.js';
import { oneOf, positiveDuration, type Rule, withDefault } from './options.js';
import { TimeLimit, timedOut } from './within.js';

/** How a policy behaves when the store that it shares with other instances fails. */
export interface StoreFailureOptions {
  /** `'local'` carries on with this instance's own state; `'reject'` fails calls. Default: `'local'`. */
  onStoreFailure?: 'local' | 'reject' | undefined;
  /** How long to wait for the store before it counts as failed. Default: `'1s'`. */
  storeTimeout?: Duration | undefined;
}

export const storeFailureRules = {
  onStoreFailure: withDefault(oneOf('local', 'reject'), 'local'),
  storeTimeout: withDefault(positiveDuration, '1s'),
};

/** After a failure the store is left alone for this long, and then tried by one call at a time. */
const REST = 1000;

const tooSlow = (): unknown => timedOut('The store did not answer within storeTimeout.');

/** Stands between a policy and its store, so that a store that hangs costs one wait and not every call's. */
export class StoreGate {
  failures = 0;
  private restingUntil: number | undefined = undefined;
  private limit: TimeLimit | undefined = undefined;

  constructor(
    private readonly owner: string,
    private readonly environment: Environment,
    private readonly failed: (error: unknown) => void,
  ) {}

  /** Resolves with the store's answer, or with `undefined` if it failed, made no sense or is resting. Never rejects. */
  ask<Answer>(
    timeout: number,
    request: () => Promise<unknown>,
    check: Rule<Answer>,
  ): Promise<Answer | undefined> {
    if (this.restingUntil === undefined) return this.insist(timeout, request, check);
    const now = this.environment.clock.now();
    if (now < this.restingUntil) return Promise.resolve(undefined);
    this.restingUntil = now + timeout + REST;
    return this.insist(timeout, request, check);
  }

  /** Like `ask`, but tries even a resting store: for a write that must not be skipped. */
  insist<Answer>(
    timeout: number,
    request: () => Promise<unknown>,
    check: Rule<Answer>,
  ): Promise<Answer | undefined> {
    if (this.limit?.length !== timeout)
      this.limit = new TimeLimit(this.environment.clock, timeout, tooSlow);
    const { limit } = this;
    return new Promise((resolve) => {
      const succeed = (answer: unknown): void => {
        try {
          resolve(check(answer, "The store's answer"));
          this.restingUntil = undefined;
        } catch (error) {
          fail(error);
        }
      };
      const fail = (error: unknown): void => {
        this.noteFailure(error);
        resolve(undefined);
      };
      try {
        limit.watch(Promise.resolve(request()), succeed, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  /** The error for a call that cannot go on without the store. */
  rejection(): RejectedError {
    return new RejectedError(
      `"${this.owner}" cannot reach its store, so the call was not made. Try again later.`,
      {
        code: 'STORE_UNAVAILABLE',
        outcome: 'not-run',
        policy: this.owner,
        retryAfter: REST,
      },
    );
  }

  private noteFailure(err: unknown): void {
    const { clock, logger } = this.environment;
    if (this.restingUntil === undefined) {
      logger.warn({ err, policy: this.owner }, 'A shared store is failing.');
    }
    this.failures++;
    this.restingUntil = clock.now() + REST;
    this.failed(err);
  }
}
