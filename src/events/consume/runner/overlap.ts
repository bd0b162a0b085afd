import type { Clock } from '../../../core/clock.js';
import { TimeLimit } from '../../../core/within.js';
import { followWith } from '../../../database/handover.js';
import type { Transaction } from '../../../database/types.js';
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
 * Runs jobs one after another on a connection. Each sends its BEGIN and its claim behind the last
 * one's COMMIT, which saves a round trip of three. Its handlers still wait for the answer to that
 * COMMIT, and if that fails or is long in coming, the job is called off.
 */
export class OverlappingJobs {
  private readonly commitLimit: TimeLimit;

  constructor(
    clock: Clock,
    private readonly jobs: Jobs,
  ) {
    this.commitLimit = new TimeLimit(clock, COMMIT_TIMEOUT, () => undefined);
  }

  /** Runs a job, and those that follow it for as long as there are any. */
  async run(first: Entry[]): Promise<void> {
    const begun: Promise<void>[] = [];
    begun.push(this.runJob(first, begun));
    while (begun.length > 0) await begun.shift();
  }

  private async runJob(
    job: Entry[],
    begun: Promise<void>[],
    before?: Promise<boolean>,
  ): Promise<void> {
    let isOver = false;
    let tell: ((committed: boolean) => void) | undefined;
    const end = (): void => {
      if (!isOver) endJob(job);
      isOver = true;
    };
    const beginNext = (): void => {
      const next = this.jobs.takeNext(job);
      if (next.length === 0) return;
      begun.push(this.runJob(next, begun, new Promise((resolve) => (tell = resolve))));
    };
    await this.jobs.run(job, {
      cleared: before && this.clearance(before, end),
      leadFrom: (tx) => followWith(tx, beginNext),
      ended: (committed) => tell?.(committed),
    });
    end();
  }

  private clearance(before: Promise<boolean>, onLate: () => void): Promise<boolean> {
    return new Promise((resolve) => {
      const giveUp = (): void => {
        resolve(false);
        onLate();
      };
      this.commitLimit.watch(
        before,
        (committed) => resolve(committed && this.jobs.isOpen()),
        giveUp,
      );
    });
  }
}
