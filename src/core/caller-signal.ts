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
