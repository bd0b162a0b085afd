import { abortSignal, optional, readOptions } from './options.js';
import type { Watcher } from './scope.js';

/**
 * One listener serves all the calls on a signal. Node scans a signal's listeners on each add, so a
 * listener for each call would be quadratic, and would set off its leak warning.
 */
const watched = new WeakMap<AbortSignal, Set<Watcher>>();

function relayAbort(this: AbortSignal): void {
  for (const watcher of watched.get(this) ?? []) watcher.aborted(this.reason);
}

export function watchSignal(signal: AbortSignal, watcher: Watcher): void {
  let watchers = watched.get(signal);
  if (watchers === undefined) {
    watchers = new Set();
    watched.set(signal, watchers);
  }
  if (watchers.size === 0) signal.addEventListener('abort', relayAbort);
  watchers.add(watcher);
}

export function unwatchSignal(signal: AbortSignal, watcher: Watcher): void {
  const watchers = watched.get(signal);
  if (watchers?.delete(watcher) && watchers.size === 0) {
    signal.removeEventListener('abort', relayAbort);
  }
}

/** Calls `listener` when the signal is aborted, which it has not been yet, until the result is called. */
export function onAbort(
  signal: AbortSignal | undefined,
  listener: (reason: unknown) => void,
): () => void {
  if (signal === undefined) return notListening;
  const watcher = { aborted: listener };
  watchSignal(signal, watcher);
  return () => unwatchSignal(signal, watcher);
}

function notListening(): void {}

/** The options of a method that waits, such as `idle`, `ready` or `result`. */
export interface WaitOptions {
  /** Ends the wait, which rejects with the signal's reason. The work goes on. */
  signal?: AbortSignal | undefined;
}

const waitRules = { signal: optional(abortSignal) };

/** Checks `WaitOptions`, and throws if the signal is aborted already. */
export function readWaitSignal(owner: string, options: unknown): AbortSignal | undefined {
  const signal = options === undefined ? undefined : readOptions(owner, options, waitRules).signal;
  signal?.throwIfAborted();
  return signal;
}
