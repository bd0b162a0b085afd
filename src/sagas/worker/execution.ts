import { setMaxListeners } from 'node:events';
import type { Clock } from '../../core/clock.js';
import type { Environment } from '../../core/environment.js';
import { UsageError } from '../../core/errors.js';
import { type HookList } from '../../core/hook-list.js';
import type { Timeout } from '../../policies/timeout/timeout.js';
import type { SagaDefinition } from '../definition.js';
import { beginAttempt } from '../replay/attempt-rules.js';
import { Machine, type Plan, type Rest, type SagaState } from '../replay/machine.js';
import type { Operation } from '../replay/operation.js';
import type { CheckedStep } from '../step-options.js';
import type { StoredError } from '../stored-error.js';
import type { SagaHooks, StepAttempt } from '../types.js';
import { type RunStep, runAround, type StepResult } from './around-step.js';
import { type AttemptEnd, type AttemptSetting, attempt } from './attempt.js';
import type { Journal, Progress } from './journal.js';

/** How long a body may await something that is not the saga's before it counts as hung. */
const BODY_PATIENCE = 10_000;

/** What the executions of one worker share. */
export interface Host extends Environment {
  timeoutOf: (duration: number) => Timeout;
  /** Innermost first. */
  hooks: HookList<SagaHooks>;
  /** For `testSaga`: stands between the saga and each attempt. */
  intercept?: ((attempt: StepAttempt, run: RunStep) => Promise<StepResult>) | undefined;
  /** Told as an attempt begins. It may return a function to be told how it ends. */
  observe?(describe: () => StepAttempt): ((end: AttemptEnd) => void) | undefined;
}

/** How an execution left its saga. */
export interface Departure extends Rest {
  cause: StoredError | undefined;
}

/** Drives one saga for as long as it has something to do, saving before each attempt. */
export class Execution implements AttemptSetting {
  readonly nonce: string;
  readonly clock: Clock;
  readonly timeoutOf: Host['timeoutOf'];
  readonly signal: AbortSignal;
  private readonly aborting = new AbortController();
  private readonly machine: Machine;
  private mailCount = 0;
  private running = 0;
  private isDraining = false;
  private hasChanged = false;
  private endWait: (() => void) | undefined;

  constructor(
    private readonly definition: SagaDefinition,
    private readonly state: SagaState,
    readonly journal: Journal,
    private readonly host: Host,
  ) {
    this.nonce = state.nonce;
    this.clock = host.clock;
    this.timeoutOf = host.timeoutOf;
    this.signal = this.aborting.signal;
    setMaxListeners(0, this.signal);
    this.machine = new Machine(definition, state, host.clock, () => this.wake());
  }

  /** Resolves once the saga is at rest and its lease given up. Rejects if it was let go of first. */
  async run(): Promise<Departure> {
    const { machine } = this;
    const misfit = await machine.resume(() => this.awaitBody());
    for (;;) {
      this.signal.throwIfAborted();
      await this.readMail();
      if (!misfit) {
        do {
          this.hasChanged = false;
          await machine.advance();
        } while (this.hasChanged);
      }
      const plan = misfit ? { rest: misfit } : this.withinShutdown(machine.plan());
      if (plan.rest) {
        if (await this.save({ rest: plan.rest })) return { ...plan.rest, cause: machine.cause };
      } else if (plan.commit || plan.attempt?.length || machine.history.hasUnsaved) {
        await this.begin(plan);
      } else {
        await this.awaitChange(plan);
      }
    }
  }

  /** Says how much mail the saga has by now. */
  noteMail(count: number): void {
    if (count <= this.mailCount) return;
    this.mailCount = count;
    this.wake();
  }

  /** Lets running attempts end, begins no other, and hands the saga back. */
  drain(): void {
    this.isDraining = true;
    this.wake();
  }

  /** Lets go at once. The body is never answered again, so it has nothing to catch. */
  abort(reason: unknown): void {
    this.aborting.abort(reason);
    this.wake();
  }

  around(operation: Operation, innermost: RunStep): Promise<StepResult> {
    const { host } = this;
    let wrapped = innermost;
    for (const { aroundStep } of host.hooks.all) {
      if (!aroundStep) continue;
      const { timeout } = (operation.step as CheckedStep).settings;
      const step = { attempt: this.describe(operation), timeout, run: wrapped };
      wrapped = () => runAround(aroundStep, step, host);
    }
    return host.intercept ? host.intercept(this.describe(operation), wrapped) : wrapped();
  }

  asStep<Result>(code: () => Result): Result {
    return this.machine.replay.asStep(code);
  }

  private withinShutdown(plan: Plan): Plan {
    if (!this.isDraining || plan.rest) return plan;
    if (this.running > 0) return {};
    const status = this.machine.cause ? 'compensating' : 'running';
    return { rest: { status, wakeAt: this.clock.wallTime() } };
  }

  /** The last step's result and the next step's announcement share this one save. */
  private async begin({ attempt: due = [], commit }: Plan): Promise<void> {
    const { history, inbox } = this.machine;

    const now = this.clock.wallTime();
    for (const operation of due) history.update(operation.entry, beginAttempt(operation, now));
    const wasCancelled = inbox.cancelled !== undefined;
    if (!(await this.save({ commit }))) await this.readMail();
    this.signal.throwIfAborted();
    // A cancellation that came during the last step must stop the next.
    const isCalledOff = !wasCancelled && inbox.cancelled !== undefined;
    for (const operation of due) {
      const { entry } = operation;
      if (isCalledOff) history.update(entry, { state: 'waiting', attempts: entry.attempts - 1 });
      else void this.launch(operation);
    }
  }

  private async launch(operation: Operation): Promise<void> {
    this.running++;
    try {
      const report = this.host.observe?.(() => this.describe(operation));
      const end = await attempt(operation, this);
      if (this.signal.aborted) return;
      report?.(end);
      this.machine.history.update(operation.entry, end.change);
    } catch (error) {
      // Whoever takes the saga next reads what became of the commit.
      this.abort(error);
    } finally {
      this.running--;
      this.wake();
    }
  }

  /** Returns false if there is unread mail, in which case only the entries were saved. */
  private async save(step: Pick<Progress, 'commit' | 'rest'>): Promise<boolean> {
    const { machine } = this;
    const { history, cause, inbox } = machine;
    this.signal.throwIfAborted();
    const entries = history.takeUnsaved();
    // Nothing of a stuck saga is being retried.
    const failing = step.rest?.status === 'stuck' ? undefined : history.longestFailing;
    const progress = { entries, cause, failing, mailRead: inbox.count, ...step };
    const receipt = await this.journal.save(progress);
    machine.committed = receipt.committed;
    this.noteMail(receipt.mail);
    return receipt.mail === inbox.count;
  }

  private async readMail(): Promise<void> {
    const { inbox } = this.machine;
    if (this.mailCount > inbox.count) inbox.add(await this.journal.readMail(inbox.count));
  }

  private async awaitChange({ wakeAt }: Plan): Promise<void> {
    if (this.mailCount > this.machine.inbox.count) return;
    if (wakeAt !== undefined) await this.wait(wakeAt - this.clock.wallTime());
    else if (this.running > 0) await this.wait();
    else if (!(await this.awaitBody())) this.machine.giveUpOnBody(hungBodyError());
  }

  private awaitBody(): Promise<boolean> {
    this.signal.throwIfAborted();
    return this.wait(BODY_PATIENCE);
  }

  /** Resolves true when woken, or false after `delay`. */
  private wait(delay?: number): Promise<boolean> {
    if (this.signal.aborted || (delay !== undefined && delay <= 0)) return Promise.resolve(true);
    return new Promise((resolve) => {
      const timer =
        delay === undefined ? undefined : this.clock.setTimer(() => resolve(false), delay);
      this.endWait = () => {
        timer?.cancel();
        resolve(true);
      };
    });
  }

  private wake(): void {
    this.hasChanged = true;
    this.endWait?.();
    this.endWait = undefined;
  }

  private describe({ name, undoes, entry }: Operation): StepAttempt {
    const { id, traceparent } = this.state;
    const { name: saga, version } = this.definition;
    const phase = undoes ? 'undo' : 'run';
    return { id, saga, version, step: name, phase, attempt: entry.attempts, traceparent };
  }
}

function hungBodyError(): UsageError {
  return new UsageError(
    "The saga's body is waiting for something that is not a step, a sleep or a signal. Move that work into saga.step.",
    { code: 'BODY_HUNG' },
  );
}
