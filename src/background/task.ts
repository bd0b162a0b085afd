import { AsyncLocalStorage } from 'node:async_hooks';
import { detached } from '../core/request-deadline.js';

/** Something that a caller holds while it runs, and that the background work it starts does not. */
export interface Hold {
  released: boolean;
}

const holds = new AsyncLocalStorage<readonly Hold[] | undefined>();

/** Runs `work`, and all that it starts but background work, as the holder of `hold`. */
export function holding<Result>(hold: Hold, work: () => Result): Result {
  return holds.run([...currentHolds(), hold], work);
}

/** What the calling code holds. */
export function currentHolds(): readonly Hold[] {
  return holds.getStore()?.filter((hold) => !hold.released) ?? [];
}

/** Runs `work` free of the caller's deadline and holds, as work that is nobody's in particular. */
export function inBackground<Result>(work: () => Result): Result {
  // Entering the storage turns on promise hooks for the whole process, so only do it to leave one.
  return holds.getStore() === undefined
    ? detached(work)
    : (holds.run(undefined, detached, work) as Result);
}
