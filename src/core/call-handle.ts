import type { Call } from './call.js';
import type { CallScope } from './contract.js';
import { notify } from './guard.js';
import { callback } from './options.js';
import { type OwnedSignal, unindexed } from './signal-owners.js';

type AbortListener = (reason: unknown) => void;

/** The `call` that users' code is given. Its owner says when it is aborted, and when it is over. */
export class CallHandle implements Call {
  /** Whether the code that holds this handle has been answered for, by its result or by an abort. */
  protected ended = false;
  private owned: OwnedSignal | 'released' | undefined = undefined;
  private abortedWith: { reason: unknown } | undefined = undefined;
  // An AbortSignal costs ten times the rest of a call, so it is made only when read.
  private controller: AbortController | undefined = undefined;
  private listeners: AbortListener[] | undefined = undefined;

  constructor(
    protected readonly scope: CallScope,
    readonly attempt: number,
  ) {}

  get signal(): AbortSignal {
    if (this.controller === undefined) {
      this.controller = new AbortController();
      const { signal } = this.controller;
      const owner = this.scope.run;
      if (this.owned !== 'released')
        unindexed.push((this.owned = { signal, owner, previous: undefined, following: undefined }));
      if (this.abortedWith) this.controller.abort(this.abortedWith.reason);
    }
    return this.controller.signal;
  }

  get idempotencyKey(): string {
    return this.scope.run.idempotencyKey();
  }

  remaining(): number {
    return this.scope.remaining();
  }

  onAbort(listener: AbortListener): () => void {
    if (typeof listener !== 'function') callback()(listener, "onAbort's listener");
    if (this.abortedWith) this.tell(listener, this.abortedWith.reason);
    else (this.listeners ??= []).push(listener);
    return () => {
      const index = this.listeners?.indexOf(listener) ?? -1;
      if (index >= 0) this.listeners?.splice(index, 1);
    };
  }

  /** Its owner must call this or `announceAbort` once the code that holds it is done. */
  release(): void {
    if (typeof this.owned === 'object') unindexed.remove(this.owned);
    this.owned = 'released';
  }

  /** Aborts the signal and tells the listeners. */
  announceAbort(reason: unknown): void {
    const listeners = this.listeners ?? [];
    this.listeners = undefined;
    this.abortedWith = { reason };
    this.release();
    this.controller?.abort(reason);
    for (const listener of listeners) this.tell(listener, reason);
  }

  private tell(listener: AbortListener, reason: unknown): void {
    notify(this.scope.run.logger, 'onAbort', () => listener(reason));
  }
}

/** Waits for a hook's result, or rejects with the reason as soon as the scope is aborted. */
export function untilAborted<Value>(
  scope: CallScope,
  handle: CallHandle,
  result: Value | PromiseLike<Value>,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const watcher = {
      aborted(reason: unknown): void {
        handle.announceAbort(reason);
        reject(reason);
      },
    };
    if (scope.cause) watcher.aborted(scope.reason);
    else scope.watch(watcher);
    void Promise.resolve(result)
      .then(resolve, reject)
      .then(() => {
        scope.unwatch(watcher);
        handle.release();
      });
  });
}
