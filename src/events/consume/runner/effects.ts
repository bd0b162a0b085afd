import { type Batcher, createBatcher } from '../../../background/batcher.js';
import { setExpiry } from '../../../core/expiry.js';
import { untilAborted, WaitQueue } from '../../../core/wait-queue.js';
import { isTransient } from '../../../database/errors.js';
import type { Context } from '../context.js';
import { acknowledge } from '../intake/acks.js';
import { type Entry, type LaneRun, runsOf } from '../keys/lane.js';
import type { Advanced, Claimed } from '../store/claims.js';
import { finishHolds, takeHolds } from '../store/holds.js';
import { type Attempt, handlerTimedOut } from './blame.js';
import { handleList, handleOne } from './handle.js';
import { entriesOf, type Outcome, outcomeOf, splitByClaim, withHolds } from './outcome.js';

const EVENTS_PER_COMMIT = 250;
/** How long ends are gathered for one commit, while the handlers have other events to go on with. */
const GATHER_FOR = 10;

/**
 * Runs jobs at least once, with no transaction open: it records their starts, runs the handler, and
 * records their ends. Jobs share the commits of those records.
 */
export class Effects {
  private readonly starts: Batcher<LaneRun[], Claimed[]>;
  private readonly ends: Batcher<LaneRun[], Advanced[]>;
  /** Jobs whose starts are recorded, waiting for one of `concurrency` places. */
  private readonly waiting: WaitQueue;
  private running = 0;
  private gathering: Promise<void> | undefined;

  constructor(
    private readonly context: Context,
    private readonly scheduler: { isOpen(): boolean; onOverdue(change: 1 | -1): void },
  ) {
    this.starts = shareCommits(context, (runs) => takeHolds(context.db, context, runs));
    this.ends = shareCommits(context, async (runs) => {
      const advanced = await finishHolds(context.db, context, runs);
      context.counts.commits++;
      return advanced;
    });
    this.waiting = new WaitQueue(context.clock);
  }

  async run(attempt: Attempt): Promise<Outcome> {
    const { clock, concurrency, lease } = this.context;
    const runs = withHolds(runsOf(attempt.job));
    const heldAt = clock.now();
    let [due, missed] = splitByClaim(runs, await this.starts.add(runs));
    if (due.length === 0) return { passed: [], missed };
    if (this.running < concurrency) this.running++;
    else await this.waiting.wait(untilAborted(undefined));
    let hasPlace = true;
    const leave = (): void => {
      if (hasPlace && this.waiting.size > 0) this.waiting.release();
      else if (hasPlace) this.running--;
      hasPlace = false;
    };
    try {
      if (!this.scheduler.isOpen()) return { passed: [], missed };
      // After a long wait, as in a freeze, another instance may have taken the key over.
      if (clock.now() - heldAt > lease / 2) {
        [due, missed] = splitByClaim(runs, await this.starts.add(due));
      }
      if (due.length > 0) await this.handle(entriesOf(due), attempt, leave);
    } finally {
      leave();
    }
    if (this.waiting.size > concurrency) await this.gather();
    return outcomeOf(due, due.length > 0 ? await this.ends.add(due) : [], missed);
  }

  private gather(): Promise<void> {
    return (this.gathering ??= new Promise((resolve) => {
      this.context.timers.setTimer(() => {
        this.gathering = undefined;
        resolve();
      }, GATHER_FOR);
    }));
  }

  /** A handler cannot be stopped, only asked. Its key stays held until it ends, so that it never overlaps itself. */
  private async handle(entries: Entry[], attempt: Attempt, leave: () => void): Promise<void> {
    const { context, scheduler } = this;
    const { clock, handlerTimeout } = context;
    const first = entries[0] as Entry;
    const stop = new AbortController();
    const { signal } = stop;
    function overrun(): void {
      stop.abort(handlerTimedOut(context));
      const fields = { key: first.key, sequence: first.sequence, err: signal.reason };
      context.log('warn', fields, 'A handler was told to stop. Its key waits until it has.');
      // Other keys go on. Its events were parked with its start, so the broker can forget them.
      acknowledge(context, entries);
      leave();
      scheduler.onOverdue(1);
    }
    const timer = setExpiry(clock, overrun, handlerTimeout);
    attempt.claimed = true;
    attempt.openedAt = attempt.startedAt = clock.now();
    try {
      if (context.handleMany) await handleList(context, entries, attempt, { signal });
      else await handleOne(context, first, { signal });
    } catch (error) {
      throw signal.aborted && error !== signal.reason ? handlerTimedOut(context, error) : error;
    } finally {
      timer.cancel();
      if (signal.aborted) scheduler.onOverdue(-1);
    }
    attempt.claimed = false;
    attempt.handling = clock.now() - attempt.startedAt;
    for (const entry of entries) entry.duration = attempt.handling;
  }
}

/** Makes one statement of several jobs' runs, and gives each job its own rows. */
function shareCommits<Row extends { key: string }>(
  { batch, concurrency, handleMany }: Context,
  record: (runs: LaneRun[]) => Promise<Row[]>,
): Batcher<LaneRun[], Row[]> {
  return createBatcher<LaneRun[], Row[]>({
    size: Math.ceil(EVENTS_PER_COMMIT / batch),
    // A second lets others go on while one waits for a lock.
    concurrency: handleMany ? concurrency : 2,
    shouldSplit: (error) => !isTransient(error),
    async run(jobs) {
      const rows = new Map((await record(jobs.flat())).map((row) => [row.key, row]));
      return jobs.map((runs) => runs.flatMap(({ lane }) => rows.get(lane.key) ?? []));
    },
  });
}
