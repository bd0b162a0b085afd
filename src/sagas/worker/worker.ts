import { AsyncResource } from 'node:async_hooks';
import { hostname } from 'node:os';
import { type Loop, type NextPass, startLoop } from '../../background/loop.js';
import { inBackground } from '../../background/task.js';
import { HookList } from '../../core/hook-list.js';
import { Scope } from '../../core/scope.js';
import type { SagaDefinition } from '../definition.js';
import { SagaError } from '../errors.js';
import type { SagasSettings } from '../options.js';
import type { SagaState } from '../replay/machine.js';
import type { Lease } from '../store/checkpoints.js';
import { type Claimed, claimSagas, expireLease, readLeases, renewLeases } from '../store/claims.js';
import { databaseJournals, leaseLostError } from './database-journal.js';
import { duePoller } from './due-poller.js';
import { type Departure, Execution, type Host } from './execution.js';
import type { Reporter } from './reporter.js';
import { sharedTimeouts } from './timeouts.js';

const MOST_CLAIMED_AT_ONCE = 100;

interface Held extends Lease {
  execution: Execution;
  letGo: (reason: unknown) => void;
  ended: Promise<void>;
}

/** Takes sagas that are due, runs a bounded number at once, and keeps their leases. */
export class Worker {
  /** Names this worker to operators. */
  readonly owner = `${hostname()}:${process.pid}`;
  readonly host: Host;
  private readonly held = new Map<string, Held>();
  /** Slots promised to claims and starts that are on their way to the database. */
  private reserved = 0;
  /** Whether due sagas may be queueing, in which case new ones queue behind them. */
  private isBehind = false;
  private isStopping = false;
  private readonly journalFor: ReturnType<typeof databaseJournals>;
  private readonly survey: ReturnType<typeof duePoller>;
  // A saga belongs to no request, so it must not see the context of the one that started it.
  private readonly context = inBackground(() => new AsyncResource('trysail.sagas'));
  private readonly claiming: Loop;
  private readonly renewing: Loop;
  private readonly checking: Loop;

  constructor(
    private readonly settings: SagasSettings,
    private readonly reporter: Reporter,
    /** Told when a saga leaves this worker, with how unless it was dropped. */
    private readonly onLeave: (id: string, departure: Departure | undefined) => void,
  ) {
    const { clock, logger, pollInterval, renewInterval } = settings;
    const hooks = new HookList(settings.hooks);
    const timeoutOf = sharedTimeouts(clock, reporter.logger);
    const observe: Host['observe'] = (describe) => reporter.observe(describe);
    this.host = { clock, logger: reporter.logger, hooks, timeoutOf, observe };
    this.survey = duePoller(settings);
    this.journalFor = databaseJournals(settings, reporter);
    const loop = (name: string, interval: number, run: () => Promise<NextPass>): Loop =>
      // An outage must not leave a loop asleep past the leases that it serves.
      startLoop({ name, interval, run, clock, logger, backoff: () => pollInterval });
    this.claiming = loop('saga claims', pollInterval, () => this.claim());
    this.renewing = loop('saga leases', renewInterval, () => this.renew());
    this.checking = loop('saga mail', pollInterval, () => this.checkLeases());
  }

  get running(): number {
    return this.held.size;
  }

  holds(id: string): boolean {
    return this.held.has(id);
  }

  /** Looks for due sagas. */
  wake(): void {
    this.claiming.wake();
  }

  /** Looks for mail, to resting sagas and to the ones that are running here. */
  wakeForMail(): void {
    this.claiming.wake();
    this.checking.wake();
  }

  /** Keeps a slot for a saga that is about to be started, if one is free. Follow it with `unreserve`. */
  reserve(): boolean {
    if (this.isBehind || this.isStopping || this.room <= 0) return false;
    this.reserved++;
    return true;
  }

  unreserve(): void {
    this.reserved--;
    if (this.isBehind) this.claiming.wake();
  }

  /** Runs a saga whose lease this worker has. */
  run(definition: SagaDefinition, saga: SagaState & Lease): void {
    const { id, token } = saga;
    // A start whose reply outlasted its lease can meet its own claim. The spare lease just runs out.
    if (this.held.has(id)) return;
    const scope = new Scope();
    const execution = new Execution(definition, saga, this.journalFor(saga, scope), this.host);
    const letGo = (reason: unknown): void => {
      execution.abort(reason);
      scope.abort(reason, 'superseded');
    };
    if (this.isStopping) execution.drain();
    const ended = this.context.runInAsyncScope(() => this.follow(definition, saga, execution));
    this.held.set(id, { id, token, execution, letGo, ended });
  }

  /** Hands every saga back, waiting up to `stopTimeout` for attempts that have begun. */
  async stop(starts: Promise<unknown>): Promise<void> {
    const { clock, stopTimeout } = this.settings;
    this.isStopping = true;
    for (const { execution } of this.held.values()) execution.drain();
    await Promise.all([this.claiming.stop(), starts]);
    const timer = clock.setTimer(() => {
      for (const { id, letGo } of this.held.values()) letGo(stoppedError(id));
    }, stopTimeout);
    await Promise.all(Array.from(this.held.values(), ({ ended }) => ended));
    timer.cancel();
    await Promise.all([this.renewing.stop(), this.checking.stop()]);
  }

  private get room(): number {
    return this.settings.concurrency - this.held.size - this.reserved;
  }

  private async follow(
    definition: SagaDefinition,
    lease: Lease,
    execution: Execution,
  ): Promise<void> {
    const { id } = lease;
    const saga = { id, saga: definition.name, version: definition.version };
    let departure: Departure | undefined;
    try {
      departure = await execution.run();
      this.reporter.departed(saga, departure);
    } catch (error) {
      this.held.get(id)?.letGo(error);
      this.reporter.dropped(saga, error);
      // If this fails too, the lease runs out by itself.
      await expireLease(this.settings.db, lease).catch(() => {});
    } finally {
      this.held.delete(id);
      this.onLeave(id, departure);
      // Mail may have come for a resting saga while it still counted as held here.
      const isResting = departure !== undefined && departure.status !== 'completed';
      if (this.isBehind || isResting) this.claiming.wake();
    }
  }

  private async claim(): Promise<NextPass> {
    if (this.room <= 0) {
      this.isBehind = true;
      return;
    }
    const { floor, hasDue, nextDue } = await this.survey();
    this.isBehind = hasDue && (await this.claimFrom(floor));
    if (this.isBehind) return true;
    return nextDue === undefined ? undefined : nextDue - this.settings.clock.wallTime();
  }

  /** Takes as many due sagas as there is room for, and says whether there may be more. */
  private async claimFrom(floor: number): Promise<boolean> {
    const { db, clock, hold, sagas: definitions } = this.settings;
    const most = Math.min(this.room, MOST_CLAIMED_AT_ONCE);
    if (most <= 0) return true;
    const { owner } = this;
    const held = [...this.held.keys()];
    const request = { definitions, held, most, owner, hold, floor, now: clock.wallTime() };
    this.reserved += most;
    try {
      const claimed = await claimSagas(db, request);
      for (const saga of claimed) this.resume(saga);
      return claimed.length === most;
    } finally {
      this.reserved -= most;
    }
  }

  private resume(saga: Claimed): void {
    const { id, name, version } = saga;
    const definition = this.settings.sagas.find((it) => it.name === name && it.version === version);
    if (saga.wasOrphaned) this.reporter.report('recovered', { id, saga: name, version });
    this.run(definition as SagaDefinition, saga);
  }

  private async renew(): Promise<NextPass> {
    const { db, hold } = this.settings;
    if (this.held.size > 0) await renewLeases(db, [...this.held.values()], hold);
  }

  /** Tells running sagas of new mail, and aborts the steps of any that another worker has taken. */
  private async checkLeases(): Promise<NextPass> {
    const leases = [...this.held.values()];
    if (leases.length === 0) return;
    const mailByToken = await readLeases(this.settings.db, leases);
    for (const { id, token, execution, letGo } of leases) {
      const mail = mailByToken.get(token);
      if (mail === undefined) letGo(leaseLostError(id));
      else execution.noteMail(mail);
    }
  }
}

function stoppedError(id: string): SagaError {
  return new SagaError(id, 'was still in a step when its worker stopped.', {
    code: 'SAGAS_STOPPED',
    outcome: 'unknown',
  });
}
