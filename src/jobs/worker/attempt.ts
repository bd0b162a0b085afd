import type { StepResult } from '../../background/around.js';
import { runAction } from '../../core/attempt.js';
import type { Call } from '../../core/call.js';
import { type CallScope, type Layer, Next, type Reply } from '../../core/contract.js';
import type { Environment } from '../../core/environment.js';
import type { Classify } from '../../core/outcome.js';
import { Run } from '../../core/run.js';
import type { Scope } from '../../core/scope.js';
import { timeout } from '../../policies/timeout/timeout.js';
import { idempotencyKeyOf, type StoredJob } from '../store/jobs.js';
import type { JobCall } from '../types.js';

/** The timeout policy's call, with the key and the count that outlive this process. */
export class HandlerCall implements JobCall {
  readonly attempt: number;
  readonly #call: Call;
  readonly #name: string;
  readonly #job: StoredJob;

  constructor(call: Call, name: string, job: StoredJob) {
    this.attempt = job.attempts;
    this.#call = call;
    this.#name = name;
    this.#job = job;
  }

  // Getters, because a signal or a hash costs more than the rest of a small job.
  get signal(): AbortSignal {
    return this.#call.signal;
  }

  get idempotencyKey(): string {
    return idempotencyKeyOf(this.#name, this.#job);
  }

  readonly onAbort: Call['onAbort'] = (listener) => this.#call.onAbort(listener);
  readonly remaining = (): number => this.#call.remaining();
}

/** Ends a call when a scope is aborted, as the `signal` option would, for a small part of the cost. */
class Within implements Layer {
  private call: CallScope | undefined;

  constructor(private readonly scope: Scope) {}

  execute(call: CallScope, next: Next, reply: Reply): void {
    this.call = call;
    if (this.scope.cause) this.aborted(this.scope.reason);
    else this.scope.watch(this);
    next.proceed(call, reply);
  }

  aborted(reason: unknown): void {
    this.call?.abort(reason, 'caller');
  }
}

/** Runs users' code under the worker's timeout, until `scope` is aborted. It never rejects. */
export type RunTimed = (action: (call: Call) => unknown, scope: Scope) => Promise<StepResult>;

export function timedRunner(
  duration: number,
  classify: Classify | undefined,
  { clock, logger }: Environment,
): RunTimed {
  const policy = timeout(duration, { name: 'job', clock, logger });
  const timed = new Next(policy, runAction);
  const options = { classify };
  return (action, scope) =>
    new Promise((resolve) => {
      const within = new Within(scope);
      const end = (result: StepResult): void => {
        scope.unwatch(within);
        resolve(result);
      };
      new Run(policy.environment, action, options, end).start(new Next(within, timed));
    });
}
