import { unwatchSignal, watchSignal } from './caller-signal.js';
import type { Timer } from './clock.js';
import { setExpiry } from './expiry.js';
import { deadlineExceeded, type RequestDeadline } from './request-deadline.js';
import type { Scope, Watcher } from './scope.js';
import { fieldOf } from './thrown.js';

/** Ties a call to the two things that can end it from outside: a signal, and a request's deadline. */
export class CallerLink implements Watcher {
  private timer: Timer | undefined = undefined;

  constructor(
    private readonly scope: Scope,
    private readonly signal: AbortSignal | undefined,
    private readonly request: RequestDeadline | undefined,
  ) {
    if (signal?.aborted) this.aborted(signal.reason);
    else if (signal) watchSignal(signal, this);
    if (request) this.inherit(request);
  }

  aborted(reason: unknown): void {
    // `AbortSignal.timeout` gives a DOMException of the same name as our error.
    const timedOut = fieldOf(reason, 'name') === 'TimeoutError';
    this.scope.abort(reason, timedOut ? 'deadline' : 'caller');
  }

  release(): void {
    if (this.signal) unwatchSignal(this.signal, this);
    this.request?.scope.unwatch(this);
    this.timer?.cancel();
  }

  private inherit({ scope, clock }: RequestDeadline): void {
    const left = scope.remaining();
    if (scope.cause) return this.aborted(scope.reason);
    if (left === 0) return this.aborted(deadlineExceeded());
    scope.watch(this);
    if (left < Infinity)
      this.timer = setExpiry(clock, () => this.aborted(deadlineExceeded()), left);
  }
}
