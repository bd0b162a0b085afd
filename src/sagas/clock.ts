import { type Loop, startLoop } from '../background/loop.js';
import { CLEANUP_TIMEOUT } from '../background/stop.js';
import { type Clock, systemClock } from '../core/clock.js';
import { upkeepOf } from '../database/shares.js';
import { databaseClock } from '../database/time.js';
import type { SagasSettings } from './options.js';

/**
 * The clock that sagas go by, and the loop that keeps it right. Times in a history outlive this
 * process, so they are the database's, unless the user's own clock is to drive them.
 */
export async function startSagaClock(
  settings: SagasSettings,
): Promise<{ clock: Clock; syncing?: Loop }> {
  const { db, logger, renewInterval: interval } = settings;
  if (settings.clock.wallTime !== systemClock.wallTime) return { clock: settings.clock };
  const clock = databaseClock(settings.clock);
  // The embedded engine reads the process's clock, so it has nothing to correct it by.
  if (db.engine === 'embedded') return { clock };
  const run = (): Promise<void> => clock.sync(upkeepOf(db));
  await run();
  const options = { name: 'saga clock', interval, run, stopTimeout: CLEANUP_TIMEOUT };
  return { clock, syncing: startLoop({ ...options, clock, logger }) };
}
