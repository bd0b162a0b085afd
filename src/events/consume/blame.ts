import { formatDuration } from '../../core/duration.js';
import { TimeoutError } from '../../core/errors.js';
import type { TransientFailure } from '../../database/errors.js';
import type { Transaction } from '../../database/types.js';
import type { Context } from './context.js';
import type { Entry } from './lane.js';
import type { Ties } from './line.js';

/** A deadlock or a lost connection that meets one event so many times in a row is that event's doing. */
const MOST_MISHAPS = 5;

/** How far a run got, which tells whose fault its failure is. */
export interface Progress {
  claimed: boolean;
  /** Absent for a handler that runs outside any transaction. */
  tx: Transaction | undefined;
  /** When its handlers began, and how long those that have returned took. */
  startedAt: number;
  spent: number;
  /** The entry whose handler is running. */
  current: Entry | undefined;
  ties: Ties | undefined;
}

/** Decides whether an event that ran alone, and failed, spends an attempt. If so, gives the error to record. */
export function blame(
  context: Context,
  { lane }: Entry,
  progress: Progress,
  error: unknown,
  transient: TransientFailure | undefined,
): { error: unknown } | undefined {
  if (!progress.claimed) return undefined;
  if (!transient || !progress.tx) return { error };
  // While the event loop is blocked our timer cannot fire, so the server hangs up first.
  const ran = progress.current ? context.clock.now() - progress.startedAt : progress.spent;
  if (ran >= context.handlerTimeout) return { error: handlerTimedOut(context, error) };
  return ++lane.mishaps < MOST_MISHAPS ? undefined : { error };
}

export function handlerTimedOut({ handlerTimeout }: Context, cause?: unknown): TimeoutError {
  return new TimeoutError(
    `The handler ran for longer than ${formatDuration(handlerTimeout)}. Raise handlerTimeout if it needs more.`,
    { code: 'TIMEOUT', outcome: 'unknown', cause },
  );
}
