import type { OuterCall } from './inner-calls.js';
import { type Linked, LinkedList } from './linked-list.js';

/** An action's signal, and the call that the action serves. */
export interface OwnedSignal extends Linked<OwnedSignal> {
  readonly signal: AbortSignal;
  readonly owner: OuterCall;
}

// Putting a signal in any kind of map adds a third to the cost of its call, and most are never looked up.
// So they wait in a list, which they leave when their action ends, until some call is given a signal.
export const unindexed = new LinkedList<OwnedSignal>();
const owners = new WeakMap<AbortSignal, OuterCall>();

/** The call whose action was given this signal. */
export function ownerOf(signal: AbortSignal): OuterCall | undefined {
  for (let next = unindexed.first; next; next = unindexed.first) {
    unindexed.remove(next);
    owners.set(next.signal, next.owner);
  }
  return owners.get(signal);
}
