import { randomUUID } from 'node:crypto';
import { OWNER } from '../../background/lease-store.js';
import { startLoop } from '../../background/loop.js';
import { startPruning } from '../../background/prune.js';
import { CLEANUP_TIMEOUT, stopWithin } from '../../background/stop.js';
import { upkeepOf } from '../../database/shares.js';
import { pruneSchedules } from '../schedules/store.js';
import { prunesOf } from '../store/endings.js';
import { announceWorker, withdrawWorker } from '../store/surveys.js';
import type { WorkerSettings } from './options.js';

const HEARTBEAT = 20_000;

/** Tells operators that this worker is alive, and deletes jobs that are past their retention. */
export async function startUpkeep(
  settings: WorkerSettings,
): Promise<{ announce(): Promise<void>; stop(): Promise<unknown> }> {
  const { name, concurrency, retention, failedRetention, pollInterval, clock, logger } = settings;
  const db = upkeepOf(settings.db);
  const worker = { id: randomUUID(), name, owner: OWNER, concurrency };
  const announce = (): Promise<void> => announceWorker(db, worker, 3 * HEARTBEAT);
  await announce();
  const heartbeat = startLoop({
    name: 'job heartbeat',
    interval: HEARTBEAT,
    run: announce,
    clock,
    logger,
  });
  const kept = { completed: retention, cancelled: retention, failed: failedRetention };
  const shortest = Math.min(
    ...[retention, failedRetention].map((age) => (age === false ? Infinity : age)),
  );
  const pruning = startPruning({
    name: 'job retention',
    prune: [
      ...prunesOf(settings.db, name, kept),
      pruneSchedules(settings.db, name, settings.schedules),
    ],
    retention: Math.max(shortest, pollInterval),
    clock,
    logger,
  });
  function stop(): Promise<unknown> {
    const withdrawn = heartbeat.stop().then(() => withdrawWorker(db, worker.id));
    return Promise.all([stopWithin(clock, CLEANUP_TIMEOUT, withdrawn), pruning.stop()]);
  }
  return { announce, stop };
}
