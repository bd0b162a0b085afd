import { createBatcher } from '../../background/batcher.js';
import { HookList } from '../../core/hook-list.js';
import { isTransient } from '../../database/errors.js';
import { backgroundOf, upkeepOf } from '../../database/shares.js';
import type { Database } from '../../database/types.js';
import { endJobs, type FencedEnding } from '../store/endings.js';
import { type RunTimed, timedRunner } from './attempt.js';
import type { WorkerSettings } from './options.js';
import { Quarantine } from './quarantine.js';
import { Reporter } from './reporter.js';
import type { WorkerHooks } from './types.js';

/** The most jobs in one claim, or in one commit of endings. */
export const BATCH_SIZE = 500;

/** What the jobs on one worker share. */
export interface Host {
  readonly settings: WorkerSettings;
  readonly reporter: Reporter;
  readonly hooks: HookList<WorkerHooks>;
  readonly quarantine: Quarantine;
  readonly runTimed: RunTimed;
  /** For the jobs' own transactions. */
  readonly transactions: Database;
  /** Stores an ending in a shared commit, and says whether the worker still had the job. */
  readonly end: (fenced: FencedEnding) => Promise<boolean>;
}

export function createHost(settings: WorkerSettings): Host {
  const { name, clock, timeout, classify } = settings;
  const reporter = new Reporter(settings);
  const db = upkeepOf(settings.db);
  const endings = createBatcher<FencedEnding, boolean>({
    size: BATCH_SIZE,
    bytesOf: ({ ending }) => ending.result?.length ?? 0,
    concurrency: 2,
    shouldSplit: (error) => !isTransient(error),
    run: (batch) => endJobs(db, name, batch),
  });
  return {
    settings,
    reporter,
    hooks: new HookList(settings.hooks),
    quarantine: new Quarantine(settings),
    runTimed: timedRunner(timeout, classify, { clock, logger: reporter.logger }),
    transactions: backgroundOf(settings.db),
    end: (fenced) => endings.add(fenced),
  };
}
