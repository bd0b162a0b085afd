import type { Task } from '../../background/leased-worker.js';
import { retryAfterOf } from '../../core/foreign-errors.js';
import { isRetryPointless } from '../../core/retry-advice.js';
import { Scope } from '../../core/scope.js';
import { storeError } from '../../core/stored-error.js';
import { persist } from '../../database/persist.js';
import { upkeepOf } from '../../database/shares.js';
import { JobError } from '../errors.js';
import type { Ending } from '../store/endings.js';
import { endTransaction } from '../store/transactions.js';
import type { LoadedJob } from './claimed-job.js';
import { decide, earlierDoubt, type Failure, failureOnRecord } from './decide.js';
import { askVerify, attemptRun, attemptTransaction, completed } from './handlers.js';
import type { Host } from './host.js';
import type { Made } from './reporter.js';

/** One worker's turn with one job: an attempt, or else deciding what an earlier one came to. */
export class JobTask implements Task {
  /** How it left the job, unless it dropped it. */
  ending: Ending | undefined = undefined;
  private readonly scope = new Scope();
  private made: Made | undefined = undefined;
  private isStored = false;
  private isStopping = false;
  private isEnding = false;

  constructor(
    private readonly host: Host,
    readonly job: LoadedJob,
    /** Told once only its ending is left to store. */
    private readonly onEnding: (ending: Ending) => void,
  ) {}

  async run(): Promise<void> {
    const { host, job } = this;
    try {
      const ending = await (job.batch.isTakeover ? this.resume() : this.begin());
      if (!this.isStored) {
        const fenced = { id: job.jobId, token: job.batch.token, ending };
        this.isEnding = true;
        this.onEnding(ending);
        if (!(await persist(host.settings.clock, this.scope, () => host.end(fenced))))
          throw this.errorFor('lost');
      }
      this.ending = ending;
      host.reporter.ended(job, ending, this.made);
    } catch (error) {
      host.reporter.dropped(job, error);
      throw error;
    } finally {
      host.quarantine.leave(this);
    }
  }

  /** A job does not grow, so it never has to leave for the sake of memory. */
  drain(why: 'stopping' | 'memory'): void {
    if (why === 'stopping') this.isStopping = true;
  }

  abort(why: 'stopped' | 'lost'): void {
    // Its own ending takes the lease away too.
    if (why === 'lost' && this.isEnding) return;
    this.scope.abort(this.errorFor(why), 'superseded');
  }

  /** The database's time. */
  private get now(): number {
    const { claimedAt, sentAt } = this.job.batch;
    return claimedAt + this.host.settings.clock.now() - sentAt;
  }

  private begin(): Promise<Ending> {
    const { host, job } = this;
    if (host.settings.idempotent === false && job.row.outcome === 'unknown') return this.decline();
    return host.quarantine.suspects(job.row) ? this.attemptAlone() : this.attempt();
  }

  private async decline(): Promise<Ending> {
    const { row } = this.job;
    row.attempts--;
    return { ...(await this.settle(earlierDoubt(row))), refund: true };
  }

  private async attemptAlone(): Promise<Ending> {
    const delay = await this.host.quarantine.enter(this);
    if (delay === undefined) return this.attempt();
    return { status: 'waiting', outcome: this.job.row.outcome, delay, refund: true };
  }

  private async attempt(): Promise<Ending> {
    const { host, job, scope } = this;
    const { clock, leaseLength, transaction } = host.settings;
    const began = clock.now();
    // After a long pause the job may be another's, and must not begin on so old an answer.
    if (this.isStopping || scope.cause || began - job.batch.sentAt > leaseLength)
      return { status: 'unstarted' };
    const result = await (transaction ? attemptTransaction : attemptRun)(host, job, scope);
    this.made = { elapsed: clock.now() - began };
    if (result.ok) {
      this.isStored = transaction !== undefined;
      return transaction ? (result.value as Ending) : completed(result.value);
    }
    // Cut short by this worker, it is treated like a crash by the next.
    if (scope.cause) throw scope.reason;
    const { error, outcome } = result;
    this.made.error = error;
    const retryAfter = retryAfterOf(error, this.now);
    return this.settle({
      outcome,
      error: storeError(error),
      retryAfter,
      isFinal: isRetryPointless(error),
    });
  }

  private async resume(): Promise<Ending> {
    const { host, job } = this;
    const { db, name, transaction } = host.settings;
    if (job.row.status === 'running') host.reporter.recovered(job);
    if (transaction) {
      await endTransaction(upkeepOf(db), name, job.row).catch((err: unknown) => {
        const message =
          "A frozen worker's transaction could not be ended, and keeps its locks until its timeout.";
        host.reporter.logger.warn({ job: name, id: job.jobId, err }, message);
      });
    }
    return this.settle(failureOnRecord(job.row, transaction !== undefined));
  }

  private async settle(failure: Failure): Promise<Ending> {
    const { host, job } = this;
    const { settings } = host;
    if (settings.idempotent === false && failure.outcome === 'unknown') {
      const verdict = await askVerify(host, job, this.scope);
      if (verdict.state === 'done') return completed(verdict.value);
      if (verdict.state === 'absent') {
        return decide(
          { ...job.row, outcome: undefined },
          { ...failure, outcome: 'not-run' },
          settings,
          this.now,
        );
      }
      if (this.scope.cause) throw this.scope.reason;
    }
    return decide(job.row, failure, settings, this.now);
  }

  private errorFor(why: 'stopped' | 'lost'): JobError {
    const [code, what] =
      why === 'lost'
        ? ['LEASE_LOST', 'has passed to another worker.']
        : ['WORKER_STOPPED', 'was still running when its worker stopped.'];
    return new JobError(this.job.jobId, what, { code, outcome: 'unknown' });
  }
}
