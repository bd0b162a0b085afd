import type { Entry } from './lane.js';

/** A job's ties to the jobs before and after it. */
export interface Link {
  /** For a job that was begun early: whether the one before has passed, and handlers may run. */
  readonly cleared: Promise<boolean> | undefined;
  /** Begins the next job, if there is one. Called as this one's COMMIT is sent. */
  readonly beginNext: () => void;
  /** Says whether this job passed. Only the first call counts. */
  ended(passed: boolean): void;
}

/** What a line needs from the scheduler. */
export interface Line {
  /** Never rejects. */
  run(job: Entry[], link: Link): Promise<void>;
  takeNext(job: Entry[]): Entry[];
  isOpen(): boolean;
}

/**
 * Runs a job, and then more of the same key for as long as there are any. Each sends its BEGIN and
 * its claim behind the last one's COMMIT, which saves a round trip of three. Its handlers still wait
 * for the answer to that COMMIT, and if that failed, its claim finds the cursor unmoved.
 */
export async function runLine(first: Entry[], line: Line): Promise<void> {
  const running: Promise<void>[] = [];

  async function run(job: Entry[], cleared: Link['cleared']): Promise<void> {
    let clear: ((passed: boolean) => void) | undefined;
    const beginNext = (): void => {
      const next = line.takeNext(job);
      if (next.length === 0) return;
      running.push(run(next, new Promise((resolve) => (clear = resolve))));
    };
    await line.run(job, {
      cleared,
      beginNext,
      ended: (passed) => clear?.(passed && line.isOpen()),
    });
    for (const entry of job) entry.taken = false;
  }

  running.push(run(first, undefined));
  while (running.length > 0) await running.shift();
}
