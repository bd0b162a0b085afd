import { systemClock } from '../../core/clock.js';
import { TimeLimit } from '../../core/within.js';
import type { Entry, Lane } from './lane.js';

/** How long a job waits behind another's COMMIT, before its keys are given to another connection. */
const PATIENCE = 1000;

/** A job's ties to the jobs before and after it. */
export interface Ties {
  /** For a job that was begun early: whether the one before has passed, and handlers may run. */
  readonly cleared: Promise<boolean> | undefined;
  /** Begins the next job, if there is one. Called as this one's COMMIT is sent. */
  readonly beginNext: () => void;
  /** Says whether this job passed. Only the first call counts. */
  ended(passed: boolean): void;
}

/** What lines need from the scheduler. */
export interface Dispatcher {
  /** Never rejects. */
  run(job: Entry[], ties: Ties): Promise<void>;
  takeNext(job: Entry[]): Entry[];
  isOpen(): boolean;
  /** Takes back the lanes that no job has any more. */
  release(lanes: Lane[]): void;
}

/**
 * Runs jobs one after another on a connection. Each sends its BEGIN and its claim behind the last
 * one's COMMIT, which saves a round trip of three. Its handlers still wait for the answer to that
 * COMMIT, and if that fails or is long in coming, the job is called off.
 */
export class Lines {
  private readonly patience = new TimeLimit(systemClock, PATIENCE, () => undefined);

  constructor(private readonly dispatcher: Dispatcher) {}

  /** Runs a job, and those that follow it for as long as there are any. */
  async run(first: Entry[]): Promise<void> {
    const line: Promise<void>[] = [];
    line.push(this.runJob(first, line));
    while (line.length > 0) await line.shift();
  }

  private async runJob(
    job: Entry[],
    line: Promise<void>[],
    before?: Promise<boolean>,
  ): Promise<void> {
    const { dispatcher } = this;
    const letGo = this.hold(job);
    let tell: ((passed: boolean) => void) | undefined;
    const beginNext = (): void => {
      const next = dispatcher.takeNext(job);
      if (next.length > 0)
        line.push(this.runJob(next, line, new Promise((resolve) => (tell = resolve))));
    };
    const cleared = before && this.clearance(before, letGo);
    await dispatcher.run(job, { cleared, beginNext, ended: (passed) => tell?.(passed) });
    letGo();
  }

  private clearance(before: Promise<boolean>, letGo: () => void): Promise<boolean> {
    return new Promise((resolve) => {
      const giveUp = (): void => {
        resolve(false);
        letGo();
      };
      this.patience.watch(before, (passed) => resolve(passed && this.dispatcher.isOpen()), giveUp);
    });
  }

  /** Keeps a job's lanes from the scheduler. One lane can be in two jobs of a line at once. */
  private hold(job: Entry[]): () => void {
    let held = true;
    for (const entry of job) entry.lane.taken++;
    return () => {
      if (!held) return;
      held = false;
      const free: Lane[] = [];
      for (const entry of job) {
        entry.taken = false;
        if (--entry.lane.taken === 0) free.push(entry.lane);
      }
      this.dispatcher.release(free);
    };
  }
}
