import { followWith } from '../../../database/handover.js';
import type { Transaction } from '../../../database/types.js';
import type { Context } from '../context.js';
import { endJob } from '../keys/jobs.js';
import type { Entry } from '../keys/lane.js';

/** How long a job waits behind another's COMMIT, before its keys are given to another connection. */
const COMMIT_TIMEOUT = 1000;

/** A job's ties to the jobs before and after it on its connection. */
export interface Overlap {
  /** For a job that was begun early: whether the one before has committed, and handlers may run. */
  readonly cleared: Promise<boolean> | undefined;
  /** Has the next job, if there is one, begin as this transaction's COMMIT is sent. */
  leadFrom(tx: Transaction): void;
  /** Says whether this job committed. Only the first call counts. */
  ended(committed: boolean): void;
}

interface Jobs {
  /** Never rejects. */
  run(job: Entry[], overlap: Overlap): Promise<void>;
  takeNext(job: readonly Entry[]): Entry[];
  isOpen(): boolean;
}

/**
 * Runs a job, and those that follow it on its connection. Each sends its BEGIN and its claim behind
 * the last one's COMMIT, which saves a round trip of three. Its handlers still wait for the answer
 * to that COMMIT, and if that fails or is long in coming, the job is called off.
 */
export async function runOverlapped(
  { timers }: Context,
  first: Entry[],
  jobs: Jobs,
): Promise<void> {
  const begun: Promise<void>[] = [];

  async function run(job: Entry[], before?: Promise<boolean>): Promise<void> {
    let isOver = false;
    let tell: ((committed: boolean) => void) | undefined;
    function end(): void {
      if (!isOver) endJob(job);
      isOver = true;
    }
    function beginNext(): void {
      const next = jobs.takeNext(job);
      if (next.length > 0) begun.push(run(next, new Promise((resolve) => (tell = resolve))));
    }
    await jobs.run(job, {
      cleared: before && clearance(before, end),
      leadFrom: (tx) => followWith(tx, beginNext),
      ended: (committed) => tell?.(committed),
    });
    end();
  }

  function clearance(before: Promise<boolean>, onLate: () => void): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = timers.setTimer(() => {
        resolve(false);
        onLate();
      }, COMMIT_TIMEOUT);
      void before.then((committed) => {
        timer.cancel();
        resolve(committed && jobs.isOpen());
      });
    });
  }

  begun.push(run(first));
  while (begun.length > 0) await begun.shift();
}
