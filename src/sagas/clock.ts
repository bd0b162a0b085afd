import { type Loop, startLoop } from '../background/loop.js';
import { type Clock, systemClock } from '../core/clock.js';
import type { SagasSettings } from './options.js';
import { readTime } from './store/time.js';

/** A clock whose date moves only as time passes, whatever is done to the process's own. */
export interface SteadyClock extends Clock {
  /** Takes in a reading of the true date, made at some moment since `now()` was `askedAt`. */
  correct(date: number, askedAt: number): void;
}

/** Makes a steady clock that starts from the date of `clock`. */
export function steadyClock(clock: Clock): SteadyClock {
  let origin = clock.wallTime() - clock.now();
  return {
    now: () => clock.now(),
    wallTime: () => Math.floor(origin + clock.now()),
    setTimer: (callback, delay) => clock.setTimer(callback, delay),
    correct(date, askedAt) {
      // A slow reply is vague, so the date moves no further than the reading proves that it must.
      origin = Math.min(Math.max(origin, date - clock.now()), date - askedAt);
    },
  };
}

/**
 * The clock that sagas go by, and the loop that keeps it right. Times in a history outlive this
 * process, so they are the database's, unless the user's own clock is to drive them.
 */
export async function startSagaClock(
  settings: SagasSettings,
): Promise<{ clock: Clock; syncing?: Loop }> {
  const { db, logger, renewInterval: interval } = settings;
  if (settings.clock.wallTime !== systemClock.wallTime) return { clock: settings.clock };
  const clock = steadyClock(settings.clock);
  // The embedded engine reads the process's clock, so it has nothing to correct it by.
  if (db.engine === 'embedded') return { clock };
  async function run(): Promise<void> {
    const askedAt = clock.now();
    clock.correct(await readTime(db), askedAt);
  }
  await run();
  return { clock, syncing: startLoop({ name: 'saga clock', interval, run, clock, logger }) };
}
