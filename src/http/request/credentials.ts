import type { Attempt } from '../../core/attempt.js';
import { RejectedError } from '../../core/errors.js';
import { detached } from '../../core/request-deadline.js';
import type { HeadersContext, HeadersHook } from '../types.js';
import { addHeaders, type Outgoing } from './headers.js';

/** Runs a client's `headers` and `onUnauthorized` hooks. */
export class Credentials {
  /** How many renewals have finished: a 401 for headers older than the last needs no new one. */
  version = 0;
  private renewal: Promise<unknown> | undefined;

  constructor(
    private readonly hook: HeadersHook | undefined,
    private readonly onUnauthorized: (() => unknown) | undefined,
  ) {}

  get dynamic(): boolean {
    return this.hook !== undefined;
  }

  get renewable(): boolean {
    return this.onUnauthorized !== undefined;
  }

  headers(context: HeadersContext, call: Attempt): Promise<Outgoing> {
    return duringCall(call, 'headers', async () => addHeaders({}, await this.hook?.(context)));
  }

  /** Requests that are refused together share one renewal, which no one caller's deadline binds. */
  async renew(refusedVersion: number, call: Attempt): Promise<void> {
    if (refusedVersion !== this.version) return;
    const renewal = (this.renewal ??= detached(async () => this.onUnauthorized?.()));
    try {
      await duringCall(call, 'onUnauthorized', () => renewal);
      if (refusedVersion === this.version) this.version++;
    } finally {
      if (this.renewal === renewal) this.renewal = undefined;
    }
  }
}

/** A hook that hangs must not hold its attempt's place in the bulkhead for ever. */
function duringCall<Value>(call: Attempt, hook: string, run: () => Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    call.onAbort(reject);
    run().then(resolve, (cause: unknown) => {
      const message = `The ${hook} hook threw, so the request was not sent. Its error is the cause.`;
      reject(new RejectedError(message, { code: 'HOOK_FAILED', outcome: 'not-run', cause }));
    });
  });
}
