import type { Link } from './cursor.js';
import type { Cursor } from './key-state.js';
import { RETRY_KEY } from './plain.js';
import type { Plan } from './plan.js';

/**
 * The last of a key's events that may have been given to a handler. `marks` are what instances have
 * noted, and the rest follows from the cursor: an event that failed, or a silent instance's batch.
 */
export function lastTried(
  { key, sequence }: Cursor,
  { wait, abandoned }: Plan<Link, Link>,
  marks: readonly { triedThrough: number }[],
  batch: number,
): number {
  if (key.startsWith(RETRY_KEY)) return wait.head;
  const failed = wait.attempts + wait.crashes > 0 ? sequence + 1 : 0;
  const interrupted = abandoned ? Math.min(wait.head, sequence + batch) : failed;
  return marks.reduce((last, mark) => Math.max(last, mark.triedThrough), interrupted);
}
