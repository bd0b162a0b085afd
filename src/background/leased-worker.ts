import { AsyncResource } from 'node:async_hooks';
import type { Environment } from '../core/environment.js';
import { ByteBudget } from './byte-budget.js';
import type { Claim, Lease, LeaseStore } from './lease-store.js';
import { type Loop, type NextPass, startLoop } from './loop.js';
import { CLEANUP_TIMEOUT, stopWithin } from './stop.js';
import { inBackground } from './task.js';

const MOST_CLAIMED_AT_ONCE = 100;
const MOST_BYTES_AT_ONCE = 8_000_000;

export type DrainReason = 'stopping' | 'memory';

/** The work on one item. */
export interface Task {
  /** Resolves once the task has given up its lease. If it rejects, the worker ends the lease. */
  run(): Promise<unknown>;
  /** Asks it to finish what it has begun, and then hand its item back. */
  drain(why: DrainReason): void;
  /** Tells it to let go at once. */
  abort(why: 'stopped' | 'lost'): void;
}

/** Times are in milliseconds. */
export interface LeasedWorkerOptions<Claimed extends Claim, Item extends Claim, Work extends Task>
  extends Environment {
  /** Names the work in logs, such as `'saga'`. */
  name: string;
  store: LeaseStore<Claimed, Item>;
  /** Makes an item's task, which calls `grow` with the bytes of whatever more it comes to hold. */
  createTask(item: Item, grow: (bytes: number) => void): Work;
  /** Told once a task has ended and its place is free. It must not throw. */
  onEnd?(task: Work): void;
  concurrency: number;
  /** The bytes of items past which no more are taken. */
  budget: number;
  /** The most items in one claim. Default: 100. */
  claimSize?: number | undefined;
  pollInterval: number;
  /** The longest wait between looks for due items, for a worker that something else wakes to poll. Default: `pollInterval`. */
  idleInterval?: number | undefined;
  renewInterval: number;
  stopTimeout: number;
}

/** Takes items that are due, runs as many as its concurrency and budget allow, and keeps their leases. */
export class LeasedWorker<Claimed extends Claim, Item extends Claim, Work extends Task> {
  private readonly held = new Map<string, Lease & { task: Work; ended: Promise<void> }>();
  private readonly vacated = new Set<string>();
  private readonly memory: ByteBudget;
  private loading: Claimed[] = [];
  /** Places promised to items that are on their way to or from the store. */
  private reserved = 0;
  /** Whether due items may be queueing, in which case new ones queue behind them. */
  private isBehind = false;
  private state: 'running' | 'stopping' | 'stopped' = 'running';
  // An item belongs to no request, so it must not see the context of the one that made it.
  private readonly context = inBackground(() => new AsyncResource('trysail.worker'));
  private readonly claiming: Loop;
  private readonly renewing: Loop;
  private readonly checking: Loop;

  constructor(private readonly options: LeasedWorkerOptions<Claimed, Item, Work>) {
    const { name, clock, logger, pollInterval, renewInterval } = options;
    this.memory = new ByteBudget(options.budget);
    // An outage must not leave a loop asleep past the leases that it serves.
    const shared = { clock, logger, backoff: () => pollInterval };
    const loop = (does: string, interval: number, run: () => Promise<NextPass>): Loop =>
      startLoop({ ...shared, name: `${name} ${does}`, interval, run });
    this.claiming = loop('claims', options.idleInterval ?? pollInterval, () => this.claim());
    this.renewing = loop('leases', renewInterval, () => this.renew());
    this.checking = loop('lease checks', pollInterval, () => this.check());
  }

  get running(): number {
    return this.held.size - this.vacated.size;
  }

  /** Whether it holds no lease at all. */
  get isEmpty(): boolean {
    return this.held.size === 0;
  }

  taskOf(id: string): Work | undefined {
    return this.held.get(id)?.task;
  }

  /** Looks for due items now. */
  wake(): void {
    this.claiming.wake();
  }

  /** Checks the running items' leases now. */
  checkNow(): void {
    this.checking.wake();
  }

  /**
   * Keeps a place, if one is free, for a new item that will be stored already leased to this worker.
   * Follow it with `run` if that succeeds, and with `unreserve` either way.
   */
  reserve(): boolean {
    if (this.isBehind || this.state !== 'running' || this.room <= 0) return false;
    this.reserved++;
    return true;
  }

  unreserve(): void {
    this.reserved--;
    if (this.isBehind) this.wake();
  }

  /** Frees the place of a task that has only its end left to store. As many can be storing as running. */
  vacate(id: string): void {
    if (!this.held.has(id) || this.vacated.size >= this.options.concurrency) return;
    this.vacated.add(id);
    if (this.isBehind) this.wake();
  }

  /** Runs an item whose lease this worker has. */
  run(item: Item): void {
    const { id, token } = item;
    // A new item whose reply outlasted its lease can meet its own claim. The spare lease just runs out.
    if (this.held.has(id)) return;
    const task: Work = this.options.createTask(item, (bytes) => this.grow(id, task, bytes));
    if (this.state === 'stopping') task.drain('stopping');
    if (this.state === 'stopped') task.abort('stopped');
    const ended = this.context.runInAsyncScope(() => this.follow({ id, token }, task));
    this.held.set(id, { id, token, task, ended });
    this.grow(id, task, item.bytes);
  }

  /**
   * Hands every item back, giving tasks and `arriving` items up to `stopTimeout`. A silent store
   * adds at most `CLEANUP_TIMEOUT` before that and after it, and the leases then run out.
   */
  async stop(arriving?: Promise<unknown>): Promise<void> {
    const { clock, stopTimeout } = this.options;
    const abortAt = clock.now() + stopTimeout;
    const allEnded = (): Promise<unknown> =>
      Promise.all(Array.from(this.held.values(), ({ ended }) => ended));
    this.state = 'stopping';
    for (const { task } of this.held.values()) task.drain('stopping');
    await stopWithin(clock, CLEANUP_TIMEOUT, Promise.all([this.claiming.stop(), arriving]));
    await stopWithin(clock, abortAt - clock.now(), Promise.resolve(arriving).then(allEnded));
    this.state = 'stopped';
    for (const { task } of this.held.values()) task.abort('stopped');
    const cleanup = [allEnded(), this.renewing.stop(), this.checking.stop()];
    await stopWithin(clock, CLEANUP_TIMEOUT, Promise.all(cleanup));
  }

  private get room(): number {
    return this.memory.room > 0 ? this.options.concurrency - this.running - this.reserved : 0;
  }

  private grow(id: string, task: Work, bytes: number): void {
    if (bytes === 0 || this.taskOf(id) !== task) return;
    this.memory.add(id, bytes);
    if (this.memory.evicts(id)) task.drain('memory');
  }

  private async follow(lease: Lease, task: Work): Promise<void> {
    // If this fails too, the lease runs out by itself.
    await task.run().catch(() => this.options.store.expire(lease).catch(() => {}));
    this.held.delete(lease.id);
    this.vacated.delete(lease.id);
    this.memory.remove(lease.id);
    this.options.onEnd?.(task);
    if (this.isBehind) this.wake();
  }

  private async claim(): Promise<NextPass> {
    if (this.room <= 0) {
      this.isBehind = true;
      return;
    }
    const { store } = this.options;
    const { hasDue, nextIn } = await store.survey();
    const next = (hasDue && (await this.takeDue())) || (store.nextPass?.() ?? nextIn);
    this.isBehind = next === true;
    return next;
  }

  /** Takes as many due items as there is room for, and says whether there may be more. */
  private async takeDue(): Promise<boolean> {
    const { store, claimSize = MOST_CLAIMED_AT_ONCE } = this.options;
    const most = Math.min(this.room, claimSize);
    const bytes = Math.min(this.memory.room, MOST_BYTES_AT_ONCE);
    if (most <= 0 || this.state !== 'running') return true;
    this.reserved += most;
    try {
      const claimed = await store.claim({ most, bytes, held: [...this.held.keys()] });
      if (claimed.length === 0) return false;
      this.loading = claimed;
      for (const item of await store.load(claimed)) this.run(item);
      return claimed.length === most || claimed.reduce((sum, it) => sum + it.bytes, 0) >= bytes;
    } finally {
      this.loading = [];
      this.reserved -= most;
    }
  }

  private async renew(): Promise<void> {
    const leases = [...this.held.values(), ...this.loading];
    if (leases.length > 0) await this.options.store.renew(leases);
  }

  /** Aborts the tasks whose items another worker has taken. */
  private async check(): Promise<void> {
    const leases = [...this.held.values()];
    if (leases.length === 0) return;
    const kept = await this.options.store.check(leases);
    for (const { token, task } of leases) if (!kept.has(token)) task.abort('lost');
  }
}
