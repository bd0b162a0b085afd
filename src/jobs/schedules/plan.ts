import type { Ticks } from './cron.js';

/** How long a stored cron text stays in force after the last worker that has it was seen. */
export const TEXT_LEASE = 30_000;
export const LOOK_INTERVAL: number = TEXT_LEASE / 3;
/** After an outage every text seems abandoned, so its workers get time for another look. */
const GRACE = 1.5 * LOOK_INTERVAL;

/** When a schedule ticks, as one worker's code has it. */
export interface Timing {
  cron: string;
  timeZone: string;
  ticks: Ticks;
}

/** What the database has of a schedule. Times are in milliseconds since 1970. */
export interface ScheduleState {
  cron: string;
  timeZone: string;
  /** The first tick that has no job yet. A new schedule has none. */
  nextAt: number | null;
  /** When a worker with this cron text last looked. */
  seenAt: number;
  /** How far the job of its last tick has got. One that is no longer kept has ended. */
  lastJob: 'queued' | 'begun' | 'ended';
}

/** One worker's look at a schedule. */
export interface Look {
  now: number;
  isStarting: boolean;
  /** What it planned the time before. */
  previous: Plan | undefined;
}

/** What a worker does about a schedule. Unless it stands by, its own cron text is stored with `nextAt`. */
export type Plan =
  | { action: 'stand-by'; noticedAt: number; nextAt: number }
  | { action: 'wait' | 'hold'; nextAt: number }
  | { action: 'add'; tick: number; nextAt: number };

/**
 * One cron text is in force at a time: that of the worker that started last. Workers with another
 * stand by, and take over if it goes, so a deploy ends on the right text in whatever order it went.
 */
export function plan(own: Timing, state: ScheduleState, look: Look): Plan {
  const { now, isStarting, previous } = look;
  const isInForce = own.cron === state.cron && own.timeZone === state.timeZone;
  if (!isInForce && !isStarting) {
    const lapsesAt = state.seenAt + TEXT_LEASE;
    const hadNoticed = previous?.action === 'stand-by' && previous.noticedAt >= lapsesAt;
    const noticedAt = hadNoticed ? previous.noticedAt : now;
    const nextAt = now < lapsesAt ? own.ticks.after(now) : noticedAt + GRACE;
    if (nextAt > now) return { action: 'stand-by', noticedAt, nextAt };
  }
  const stored = state.nextAt ?? Infinity;
  // A new text takes up where the old one left off, and inherits a tick that it still owed.
  const dueAt =
    isInForce && state.nextAt !== null
      ? stored
      : Math.min(own.ticks.after(state.seenAt), stored <= now ? stored : Infinity);
  if (dueAt > now) return { action: 'wait', nextAt: dueAt };
  if (state.lastJob === 'begun') return { action: 'hold', nextAt: dueAt };
  const nextAt = own.ticks.after(now);
  // A job that has yet to start will do this tick's work as well.
  if (state.lastJob === 'queued') return { action: 'wait', nextAt };
  return { action: 'add', tick: Math.max(dueAt, own.ticks.latest(now)), nextAt };
}
