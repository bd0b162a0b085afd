import { randomUUID } from 'node:crypto';
import { isInstance, messageOf } from '../../core/thrown.js';
import { within } from '../../core/within.js';
import { READ_COMMITTED, storable } from '../../database/sql.js';
import { TransactionView, transientFailureIn } from '../../database/transaction.js';
import type { Transaction, TransactionOptions } from '../../database/types.js';
import { Acks } from './acks.js';
import { blame, handlerTimedOut, type Progress } from './blame.js';
import { awaitLock, claim, idleLimit, takeTurn } from './claim.js';
import type { Context } from './context.js';
import { addDeadLetters } from './dead-letter-store.js';
import { handle, UnreadableEvent } from './handle.js';
import { type Entry, runsOf } from './lane.js';
import type { Ties } from './line.js';
import { unpark } from './parked-store.js';
import { reportDeadLetter, reportFailure, reportHandled, reportSetback } from './report.js';
import { SkipEvent } from './skip-event.js';
import type { Throttle } from './throttle.js';

/** Far below `deadlock_timeout`, so that batches which lock each other out part quickly. */
const BATCH_LOCK_TIMEOUT = 100;
const LONGEST_BATCH = 1000;
const HANDLERS_PER_WRITE = 32;
const OVERLONG = Symbol('the batch has used up its time');
const CALLED_OFF = Symbol('the job was begun early, and may not go on');

const nextTick = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

type Act = (tx: Transaction, entry: Entry) => Promise<void>;

/** Runs jobs: lists of events in which those of one key are adjacent and consecutive. */
export class Runner {
  readonly acks: Acks;
  private readonly alone: TransactionOptions;
  private readonly together: TransactionOptions;
  /** How long a batch may go on starting handlers, so that it ends well within `handlerTimeout`. */
  private readonly budget: number;

  constructor(
    private readonly context: Context,
    private readonly throttle: Throttle,
    /** Told when an event turned out not to be next in line. */
    private readonly onMiss: () => void,
  ) {
    const { handlerTimeout } = context;
    this.acks = new Acks(context);
    // The server's limits are for a process that is no longer there to keep the first.
    const serverLimits = { idleTimeout: idleLimit(context), statementTimeout: idleLimit(context) };
    this.alone = { ...READ_COMMITTED, timeout: handlerTimeout, ...serverLimits };
    this.together = { ...this.alone, lockTimeout: BATCH_LOCK_TIMEOUT };
    this.budget = Math.min(LONGEST_BATCH, handlerTimeout / 4);
  }

  /** Never rejects: what became of each event is left in its lane. */
  async run(given: readonly Entry[], ties?: Ties): Promise<void> {
    const job = given.filter(({ lane }) => !lane.doubted && !lane.unsure);
    if (job.length === 0) return;
    const progress: Progress = {
      claimed: false,
      tx: undefined,
      startedAt: 0,
      spent: 0,
      current: undefined,
      ties,
    };
    try {
      if (job.length === 1) await this.runAlone(job[0] as Entry, progress);
      else reportHandled(this.context, await this.commit(job, progress, this.callHandler));
      ties?.ended(true);
    } catch (error) {
      ties?.ended(false);
      // A job that was begun early and then called off has run no handler, so it leaves no mark.
      if (ties?.cleared && !(await ties.cleared)) return;
      await this.recover(job, progress, error);
    }
  }

  private readonly callHandler: Act = (tx, entry) =>
    tx.lend((own) => handle(this.context, entry, own));

  private async runAlone(entry: Entry, progress: Progress): Promise<void> {
    const { context } = this;
    try {
      if (context.delivery === 'at-least-once') return await this.runOutside(entry, progress);
      if (entry.sequence <= entry.lane.suspectThrough && !(await this.recordStart(entry))) return;
      reportHandled(context, await this.commit([entry], progress, this.callHandler));
    } catch (error) {
      if (!isInstance(error, SkipEvent)) throw error;
      const { key, sequence, text } = entry;
      const letter = { cause: 'skipped', reason: messageOf(error), key, sequence, text } as const;
      progress.claimed = false;

      const passed = await this.commit([entry], { ...progress, ties: undefined }, (tx) =>
        addDeadLetters(tx, context.groupId, [letter]),
      );
      if (passed.length > 0) reportDeadLetter(context, letter);
    }
  }

  private async runOutside(entry: Entry, progress: Progress): Promise<void> {
    const { context } = this;
    const { clock, handlerTimeout } = context;
    // Counted from before the record, so that the handler is told to stop before its turn runs out.
    const startedAt = clock.now();
    if (!(await this.recordStart(entry))) return;
    progress.claimed = true;
    const stop = new AbortController();
    const handling = handle(context, entry, { signal: stop.signal });
    await within(clock, startedAt + handlerTimeout - clock.now(), handling, () => {
      stop.abort(handlerTimedOut(context));
      return stop.signal.reason;
    });
    entry.duration = clock.now() - startedAt;
    progress.claimed = false;
    reportHandled(context, await this.commit([entry], { ...progress, ties: undefined }));
  }

  private async recordStart(entry: Entry): Promise<boolean> {
    entry.lane.turn ??= randomUUID();
    if (await takeTurn(this.context, entry)) return true;
    this.miss(entry);
    return false;
  }

  /** Advances the cursors and acts on each event, in one transaction. Returns those that passed. */
  private async commit(job: Entry[], progress: Progress, act?: Act): Promise<Entry[]> {
    const { context } = this;
    const { db, clock, groupId } = context;
    const runs = runsOf(job);
    const turn = job[0]?.lane.turn ? job[0] : undefined;
    const { ties } = progress;
    progress.spent = 0;
    const work = async (tx: Transaction): Promise<[Map<string, boolean>, Entry[]]> => {
      progress.tx = tx;
      if (turn) awaitLock(tx, context, turn);
      const claimed = await claim(tx, context, runs);
      if (ties?.cleared && !(await ties.cleared)) throw CALLED_OFF;
      const due = claimed.size === runs.length ? job : job.filter(({ key }) => claimed.has(key));
      progress.claimed = true;
      // A key with more waiting is sorted again, which deletes its handled events in bulk.
      if (turn && claimed.get(turn.key) === false) unpark(tx, groupId, due);
      progress.startedAt = clock.now();
      for (const [index, entry] of (act ? due : []).entries()) {
        // Queued writes leave at the end of a tick. Sent in parts, they run while the next are made.
        if (index % HANDLERS_PER_WRITE === HANDLERS_PER_WRITE - 1) await nextTick();
        progress.current = entry;
        if (progress.spent > this.budget) throw OVERLONG;
        await act?.(tx, entry);
        entry.duration = clock.now() - progress.startedAt - progress.spent;
        progress.spent += entry.duration;
      }
      progress.current = undefined;
      // A queued write that hangs must meet the timeout too, which does not cover the commit.
      await tx.flush();
      if (ties && due.length > 0 && tx instanceof TransactionView) tx.followWith(ties.beginNext);
      return [claimed, due];
    };
    const [claimed, due] = await db.transaction(work, job.length > 1 ? this.together : this.alone);
    context.counts.commits++;
    this.acks.add(due);
    this.throttle.committed(job.length, progress.spent / this.budget);
    for (const run of runs) {
      const first = run[0] as Entry;
      const more = claimed.get(first.key);
      if (more === undefined) this.miss(first);
      else first.lane.passed(run, more);
    }
    return due;
  }

  private miss(entry: Entry): void {
    entry.lane.missed();
    this.onMiss();
  }

  private async recover(job: Entry[], progress: Progress, error: unknown): Promise<void> {
    const { context, throttle } = this;
    const transient = transientFailureIn(progress.tx, error);
    const contended = transient === 'conflict' || transient === 'lock-timeout';
    const alone = job.length === 1 ? job[0] : undefined;
    const fault = alone && blame(context, alone, progress, error, transient);
    if (fault) return this.fail(alone, fault.error);

    context.counts.rollbacks++;
    if (alone || !progress.claimed || transient === 'commit-unknown') {
      // One of a batch may be what broke its commit, and only running them alone can show which.
      if (!alone && progress.claimed) for (const { lane, sequence } of job) lane.suspect(sequence);
      // After a lost reply the commit may have landed: reading the cursor under its lock will tell.
      for (const [first] of runsOf(job)) first?.lane.setBack();
      return reportSetback(context, error, job[0]?.lane.setbacks ?? 1, contended);
    }
    const at = progress.current ? job.indexOf(progress.current) : -1;
    if (contended) throttle.contended(job.length);
    if (error === OVERLONG) throttle.shrinkTo(at / 2);
    // The handler that threw is only a suspect: an earlier one may have queued the bad statement.
    const suspect = at >= 0 && !contended && error !== OVERLONG;
    const parts = suspect ? [job.slice(0, at), job.slice(at, at + 1)] : [];
    const rest = suspect ? job.slice(at + 1) : job;
    const size = Math.min(throttle.size, Math.ceil(rest.length / 2));
    for (let from = 0; from < rest.length; from += size) parts.push(rest.slice(from, from + size));
    for (const part of parts) await this.run(part);
  }

  private fail(entry: Entry, error: unknown): void {
    const { lane, sequence } = entry;
    const message = storable(messageOf(error));
    lane.failure = { sequence, message, hopeless: isInstance(error, UnreadableEvent) };
    lane.doubted = true;
    lane.mishaps = 0;
    reportFailure(this.context, entry, error);
  }
}
