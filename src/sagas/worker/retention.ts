import type { Loop } from '../../background/loop.js';
import { startPruning } from '../../background/prune.js';
import type { SagasSettings } from '../options.js';
import { pruneSagas } from '../store/endings.js';

/** Deletes finished sagas of this worker's names once they are past `retention`. */
export function startRetention(settings: SagasSettings): Loop | undefined {
  const { db, clock, logger, retention, pollInterval, concurrency } = settings;
  if (retention === false || concurrency === 0) return undefined;
  const names = settings.sagas.map(({ name }) => name);
  return startPruning({
    name: 'saga retention',
    prune: [() => pruneSagas(db, names, clock.wallTime() - retention)],
    retention: Math.max(retention, pollInterval),
    clock,
    logger,
  });
}
