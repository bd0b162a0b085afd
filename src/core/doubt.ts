import { Ambient } from './ambient.js';

const doubt = new Ambient<true>();

/**
 * Runs an attempt at an operation (a step, an event, a keyed request, an outer call) that an earlier
 * attempt may already have carried out. No `run` inside it ends `'not-run'`: code that took that for
 * "nothing has happened" would go on to do the work some other way.
 */
export function withDoubt<Result>(attempt: () => Result): Promise<Awaited<Result>> {
  return doubt.run(true, attempt);
}

/** Whether the calling code is inside `withDoubt`. */
export function isInDoubt(): boolean {
  return doubt.isInUse && doubt.find() === true;
}
