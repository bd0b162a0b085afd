import type { Clock } from './clock.js';

/** Something that waits inside a scope, and must stop waiting when the scope is aborted. */
export interface Watcher {
  aborted(reason: unknown): void;
}

/** Who ended a scope: the caller, the caller's deadline, one of our timeouts, or a policy done with it. */
export type AbortCause = 'caller' | 'deadline' | 'timeout' | 'superseded';

/** When a scope will be aborted. Whoever sets it keeps the timer. */
export interface Limit {
  readonly expiresAt: number;
  readonly clock: Clock;
}

/**
 * A node in the tree of cancellation. It does the job of an `AbortSignal` for about a hundredth of
 * the cost, and carries the nearest deadline.
 */
export class Scope<RunState = unknown> {
  /** Set once the scope is aborted. */
  cause: AbortCause | undefined = undefined;
  reason: unknown = undefined;
  // Nearly every scope has one watcher at a time, so the set is made only for a second.
  private watcher: Watcher | undefined = undefined;
  private others: Set<Watcher> | undefined = undefined;

  /** Whoever makes a child also watches its parent, and passes an abort on with `follow`. */
  constructor(
    readonly parent?: Scope,
    readonly limit?: Limit,
    /** The call that it belongs to, if any. A subclass for calls would slow each by a tenth. */
    readonly run: RunState = undefined as RunState,
  ) {}

  /** Milliseconds until the nearest deadline, or `Infinity`. */
  remaining(): number {
    const own = this.limit ? this.limit.expiresAt - this.limit.clock.now() : Infinity;
    return Math.max(0, Math.min(own, this.parent?.remaining() ?? Infinity));
  }

  /** The caller checks `cause` first: a watcher added after the abort is never told. */
  watch(watcher: Watcher): void {
    if (this.watcher === undefined) this.watcher = watcher;
    else (this.others ??= new Set()).add(watcher);
  }

  unwatch(watcher: Watcher): void {
    if (this.watcher === watcher) this.watcher = undefined;
    else this.others?.delete(watcher);
  }

  abort(reason: unknown, cause: AbortCause): void {
    if (this.cause !== undefined) return;
    this.cause = cause;
    this.reason = reason;
    this.watcher?.aborted(reason);
    for (const watcher of this.others ?? []) watcher.aborted(reason);
    this.watcher = this.others = undefined;
  }

  /** Aborts this scope as its parent was aborted. */
  follow(): void {
    if (this.parent?.cause) this.abort(this.parent.reason, this.parent.cause);
  }
}

/** Waits on a clock, or rejects with the scope's reason as soon as it is aborted. */
export function sleep(clock: Clock, delay: number, scope = new Scope()): Promise<void> {
  return new Promise((resolve, reject) => {
    if (scope.cause) return reject(scope.reason);
    const watcher: Watcher = {
      aborted(reason) {
        timer.cancel();
        reject(reason);
      },
    };
    const timer = clock.setTimer(() => {
      scope.unwatch(watcher);
      resolve();
    }, delay);
    scope.watch(watcher);
  });
}
