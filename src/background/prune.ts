import type { Environment } from '../core/environment.js';
import { type Loop, startLoop } from './loop.js';
import { CLEANUP_TIMEOUT } from './stop.js';
import { inBackground } from './task.js';

/** The most rows that one statement deletes, so that it ends soon and holds few locks. */
export const PRUNE_BATCH = 1000;
const PRUNE_INTERVAL = 60_000;

/** Deletes up to `PRUNE_BATCH` expired rows, and says how many, as a number or as a query's result. */
export type Prune = () => Promise<number | { rowCount: number }>;

export interface PruningOptions extends Environment {
  /** Names the work in logs, such as `'saga retention'`. */
  name: string;
  /** One for each table. */
  prune: readonly Prune[];
  /** In milliseconds. One of under a minute makes pruning as frequent. Default: it is longer. */
  retention?: number | undefined;
}

/**
 * SQL that deletes one batch of a table's rows, to which `returning` may be added. `which` is a
 * condition, and may end in `order by`. It waits for no lock, so every instance can run it.
 */
export const deleteBatch = (table: string, which: string): string => `
  delete from ${table} where ctid = any (array(
    select ctid from ${table} where ${which} limit ${PRUNE_BATCH} for update skip locked
  ))`;

async function pruneBatch(prune: Prune): Promise<number> {
  const result = await prune();
  return typeof result === 'number' ? result : result.rowCount;
}

/** Prunes until nothing expired is left, and says how many rows went. */
export async function pruneAll(prune: Prune): Promise<number> {
  for (let total = 0; ; ) {
    const pruned = await pruneBatch(prune);
    total += pruned;
    if (pruned < PRUNE_BATCH) return total;
  }
}

/** Prunes now and every minute, until `stop`. It does not keep the process alive. */
export function startPruning(options: PruningOptions): Loop {
  const { name, retention = Infinity, clock, logger } = options;
  async function run(signal: AbortSignal): Promise<boolean> {
    let more = false;
    for (const prune of options.prune) {
      if (!signal.aborted && (await pruneBatch(prune)) >= PRUNE_BATCH) more = true;
    }
    return more;
  }
  const interval = Math.min(PRUNE_INTERVAL, retention);
  const stopTimeout = CLEANUP_TIMEOUT;
  return startLoop({ name, run, interval, keepAlive: false, stopTimeout, clock, logger });
}

/**
 * For a feature that has no `stop`, and so can have no loop. It calls the result whenever it is
 * used, which prunes in the background, at most once a minute.
 */
export function pruneOnUse({ name, prune, clock, logger }: PruningOptions): () => void {
  let dueAt = -Infinity;
  async function run(): Promise<void> {
    dueAt = Infinity;
    try {
      for (const table of prune) await pruneAll(table);
    } catch (err) {
      logger.warn({ err, loop: name }, 'Expired rows could not be deleted. This will be retried.');
    }
    dueAt = clock.now() + PRUNE_INTERVAL;
  }
  return () => {
    if (clock.now() >= dueAt) void inBackground(run);
  };
}
