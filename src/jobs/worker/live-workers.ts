import type { Database } from '../../database/types.js';
import type { Worker } from './types.js';

/** A worker as a test drives it. */
export interface LiveWorker {
  worker: Worker;
  /** Runs all that may run now, and gives the milliseconds until more may. */
  runDue: () => Promise<number>;
  /** How many attempts and verifications it has finished. */
  ends: () => number;
}

const live = new WeakMap<Database, Set<LiveWorker>>();

/** The workers that were started on a database in this process, and have not been stopped. */
export const liveWorkers = (db: Database): LiveWorker[] => [...(live.get(db) ?? [])];

/** Counts a worker as live, until the result is called. */
export function addLiveWorker(entry: LiveWorker): () => void {
  const entries = live.get(entry.worker.db) ?? new Set();
  live.set(entry.worker.db, entries.add(entry));
  return () => void entries.delete(entry);
}
