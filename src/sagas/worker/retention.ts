import { type Loop, startLoop } from '../../background/loop.js';
import type { SagasSettings } from '../options.js';
import { pruneSagas } from '../store/endings.js';

const MOST_AT_ONCE = 1000;
const LONGEST_INTERVAL = 60_000;

/** Deletes finished sagas of this worker's names once they are past `retention`. */
export function startRetention(settings: SagasSettings): Loop | undefined {
  const { db, clock, logger, retention, pollInterval, concurrency } = settings;
  if (retention === false || concurrency === 0) return undefined;
  const names = settings.sagas.map(({ name }) => name);
  return startLoop({
    name: 'saga retention',
    interval: Math.min(LONGEST_INTERVAL, Math.max(retention, pollInterval)),
    clock,
    logger,
    run: async () =>
      (await pruneSagas(db, names, clock.wallTime() - retention, MOST_AT_ONCE)) === MOST_AT_ONCE,
  });
}
