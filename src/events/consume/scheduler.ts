import { inBackground } from '../../background/task.js';
import { backoffRule } from '../../core/backoff.js';
import { systemClock, type Timer } from '../../core/clock.js';
import type { Context } from './context.js';
import { type Entry, Lane } from './lane.js';
import { Lines } from './line.js';
import { Lookout } from './lookout.js';
import { reportSetback } from './report.js';
import { Runner } from './runner.js';
import { sortLanes } from './sort.js';
import { Throttle } from './throttle.js';

const LANES_PER_SORT = 500;
/** After one event was not next in line, others are checked in bulk before they run, for this long. */
const WARY_FOR = 1000;
const setbackDelay = backoffRule({ initial: '5ms', max: '1s' })(undefined, 'backoff');

/** Holds one instance's lanes, and decides which run, and which are checked against their cursors. */
export class Scheduler {
  readonly lanes = new Map<string, Lane>();
  readonly lookout: Lookout;
  /** How many jobs are in progress. */
  running = 0;
  private readonly ready: Lane[] = [];
  /** Lanes whose next event has crashed a process before. They run one at a time. */
  private readonly dangerous: Lane[] = [];
  private readonly unsorted: Lane[] = [];
  private readonly delays = new Set<Timer>();
  private readonly throttle: Throttle;
  private readonly runner: Runner;
  private sorting = false;
  private runningDangerous = false;
  private waryUntil = -Infinity;
  private pumpDue = false;
  private stopped = false;
  private onQuiet: (() => void) | undefined;

  constructor(
    private readonly context: Context,
    /** Told that a key in the database is due after so many milliseconds. */
    private readonly onDue: (delay: number) => void,
  ) {
    this.throttle = new Throttle(context.batch, context.concurrency);
    const beWary = (): void => {
      this.waryUntil = context.clock.now() + WARY_FOR;
    };
    this.lookout = new Lookout(context, {
      resume: this.resume,
      beWary,
      isHungry: () => this.hungry,
    });
    this.runner = new Runner(context, this.throttle, beWary);
  }

  /** How many events are in memory. */
  get waiting(): number {
    let entries = 0;
    for (const lane of this.lanes.values()) entries += lane.entries.length;
    return entries;
  }

  /** How many more parked events may be read into memory. */
  get room(): number {
    return 2 * this.context.prefetch - this.waiting;
  }

  /** Whether it would run more, if it had events of other keys. */
  get hungry(): boolean {
    return this.running < this.throttle.width && this.ready.length === 0;
  }

  /** The lane for a key. The caller changes it, then calls `route`. */
  lane(key: string): Lane {
    let lane = this.lanes.get(key);
    if (!lane) {
      lane = new Lane(key);
      lane.unsure = this.context.clock.now() < this.waryUntil;
      this.lanes.set(key, lane);
    }
    return lane;
  }

  /** Has a key's cursor read, once any of its events that are in memory have run. */
  revisit(key: string): void {
    const lane = this.lane(key);
    lane.revisit = true;
    this.route(lane);
  }

  /** Queues a lane for whatever it needs next, or forgets it. */
  route(lane: Lane): void {
    if (lane.engaged) {
      if (this.lookout.has(lane) && !lane.mayLinger) this.lookout.release(lane);
      return;
    }
    if (lane.entries.length === 0 && !lane.doubted && !lane.revisit) {
      this.lanes.delete(lane.key);
      return;
    }
    lane.engaged = true;
    if (lane.mayLinger) return this.lookout.watch(lane);
    if (!lane.canRun) this.unsorted.push(lane);
    else (lane.crashes > 0 ? this.dangerous : this.ready).push(lane);
    this.schedule();
  }

  /** Starts nothing more. */
  halt(): void {
    this.stopped = true;
  }

  /** Halts, and waits for what is in progress. */
  async stop(): Promise<void> {
    this.halt();
    for (const timer of this.delays) timer.cancel();
    await this.lookout.stop();
    while (this.running > 0 || this.sorting) {
      await new Promise<void>((resolve) => (this.onQuiet = resolve));
    }
    this.runner.acks.flush();
  }

  /** Waiting for the next turn of the event loop lets batches fill, and lets timers and I/O in. */
  private schedule(): void {
    if (this.pumpDue) return;
    this.pumpDue = true;
    inBackground(() => setImmediate(() => this.pump()));
  }

  private pump(): void {
    this.pumpDue = false;
    if (this.stopped) return;
    if (!this.runningDangerous && this.dangerous.length > 0) void this.runDangerous();
    while (this.running < this.throttle.width && this.ready.length > 0) {
      void this.run(this.takeJob(this.ready, this.throttle.size));
    }
    if (!this.sorting && this.unsorted.length > 0) void this.sort();
  }

  /** Takes whole runs from the lanes at the front of a queue, so that a batch touches few keys. */
  private takeJob(queue: Lane[], size: number): Entry[] {
    const job: Entry[] = [];
    let used = 0;
    for (const lane of queue) {
      const alone = lane.canRun && lane.needsCare;
      if (job.length >= size || (alone && job.length > 0)) break;
      used++;
      if (!lane.canRun) {
        this.unsorted.push(lane);
        continue;
      }
      for (const entry of lane.take(0, alone ? 1 : size - job.length)) job.push(entry);
      if (alone) break;
    }
    queue.splice(0, used);
    return job;
  }

  private readonly lines = new Lines({
    run: (job, ties) => this.runner.run(job, ties),
    takeNext: (job) => this.takeNext(job),
    isOpen: () => !this.stopped,
    release: (lanes) => this.release(lanes),
  });

  /** The job to begin behind this one's COMMIT. A key keeps its place only while no other waits for one. */
  private takeNext(job: Entry[]): Entry[] {
    const { size, width } = this.throttle;
    // A dangerous job's line must end with it, or the next such job would never start.
    if (this.stopped || this.running > width || job[0]?.lane.crashes) return [];
    const [waiting] = this.ready;
    if (waiting) return waiting.isUntroubled ? this.takeJob(this.ready, size) : [];
    return (job[0] as Entry).lane.takeAfter(job, size);
  }

  private async runDangerous(): Promise<void> {
    this.runningDangerous = true;
    await this.run(this.takeJob(this.dangerous, 1));
    this.runningDangerous = false;
  }

  private async run(job: Entry[]): Promise<void> {
    this.running++;
    await this.lines.run(job);
    this.running--;
    this.schedule();
    this.onQuiet?.();
    // A server's replies have let the event loop turn already, and the connection is idle.
    if (job.length > 0 && this.context.db.engine === 'postgres') this.pump();
  }

  private async sort(): Promise<void> {
    this.sorting = true;
    const lanes = this.unsorted.splice(0, LANES_PER_SORT);
    try {
      this.onDue(await sortLanes(this.context, lanes, this.room));
    } catch (error) {
      reportSetback(this.context, error, lanes[0]?.setbacks ?? 1);
    }
    this.sorting = false;
    this.release(lanes);
    this.onQuiet?.();
  }

  private readonly resume = (lane: Lane): void => {
    lane.engaged = false;
    this.route(lane);
  };

  private release(lanes: Iterable<Lane>): void {
    const delayed: Lane[] = [];
    for (const lane of lanes) {
      if (!lane.doubted || lane.setbacks < 2 || this.stopped) this.resume(lane);
      else delayed.push(lane);
    }
    if (delayed.length > 0) {
      const setbacks = Math.min(...delayed.map((lane) => lane.setbacks));
      const timer = systemClock.setTimer(
        () => {
          this.delays.delete(timer);
          delayed.forEach(this.resume);
        },
        setbackDelay(setbacks - 1),
      );
      this.delays.add(timer);
    }
    this.schedule();
  }
}
