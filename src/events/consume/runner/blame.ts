import { formatDuration } from '../../../core/duration.js';
import { TimeoutError } from '../../../core/errors.js';
import type { TransientFailure } from '../../../database/errors.js';
import type { Transaction } from '../../../database/types.js';
import type { Context } from '../context.js';
import type { Entry } from '../keys/lane.js';
import type { Overlap } from './overlap.js';

/** A deadlock or a lost connection that meets one event so many times in a row is that event's doing. */
const MOST_MISHAPS = 5;

/** One try at a job, and how far it got, which tells whose fault its failure is. */
export class Attempt {
  /** Whether its events were found to be next, and their handlers have begun. */
  claimed = false;
  /** Absent for a handler that runs outside any transaction. */
  tx: Transaction | undefined = undefined;
  /** When it got its connection, and when its handlers began. */
  openedAt = 0;
  startedAt = 0;
  /** How long its handlers took, with the writes that they queued, once they have all ended. */
  handling: number | undefined = undefined;
  /** The entry whose handler is running, or whose data is being checked. */
  current: Entry | undefined = undefined;

  constructor(
    public job: readonly Entry[],
    readonly overlap?: Overlap | undefined,
  ) {}
}

/** Decides whether an event that ran alone, and failed, spends an attempt. If so, gives the error to record. */
export function blame(
  context: Context,
  { job, claimed, tx, startedAt, handling }: Attempt,
  error: unknown,
  transient: TransientFailure | undefined,
): { error: unknown } | undefined {
  if (!claimed) return undefined;
  if (!transient || !tx) return { error };
  // While the event loop is blocked our timer cannot fire, so the server hangs up first.
  const ran = handling ?? context.clock.now() - startedAt;
  if (ran >= context.handlerTimeout) return { error: handlerTimedOut(context, error) };
  return (job[0] as Entry).lane.state.known.mishaps + 1 < MOST_MISHAPS ? undefined : { error };
}

export function handlerTimedOut({ handlerTimeout }: Context, cause?: unknown): TimeoutError {
  return new TimeoutError(
    `The handler ran for longer than ${formatDuration(handlerTimeout)}. Raise handlerTimeout if it needs more.`,
    { code: 'TIMEOUT', outcome: 'unknown', cause },
  );
}
