import type { Clock } from '../../core/clock.js';
import { RequestDeadline } from '../../core/request-deadline.js';

/** The deadline of one request that `deadline()` has seen. */
export class ServedDeadline extends RequestDeadline {
  private controller: AbortController | undefined = undefined;

  constructor(
    readonly request: unknown,
    clock: Clock,
    timeout: number,
    isRetry: boolean,
  ) {
    super(clock, timeout, isRetry);
  }

  /** Made only when read, as a signal costs more than the rest of the middleware. */
  get signal(): AbortSignal {
    if (this.controller) return this.controller.signal;
    const controller = (this.controller = new AbortController());
    if (this.scope.cause) controller.abort(this.scope.reason);
    else this.scope.watch({ aborted: (reason) => controller.abort(reason) });
    return controller.signal;
  }
}
