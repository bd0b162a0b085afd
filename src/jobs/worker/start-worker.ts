import { standardBudget } from '../../background/byte-budget.js';
import { LeasedWorker } from '../../background/leased-worker.js';
import { readWaitSignal } from '../../core/caller-signal.js';
import { upkeepOf } from '../../database/shares.js';
import { checkSchedules, openScheduler } from '../schedules/scheduler.js';
import { channelOf, jobsSchema } from '../store/schema.js';
import { isBusy, readNextWait } from '../store/surveys.js';
import type { ClaimedJob, LoadedJob } from './claimed-job.js';
import { BATCH_SIZE, createHost } from './host.js';
import { JobLeases } from './leases.js';
import { addLiveWorker } from './live-workers.js';
import { hooksRule, readWorkerOptions } from './options.js';
import { Poller } from './poller.js';
import { JobTask } from './task.js';
import type { Worker, WorkerOptions } from './types.js';
import { startUpkeep } from './upkeep.js';
import { Waits } from './waits.js';

/** Starts running the jobs of one name. Run as many workers as you like on one database. */
export async function startWorker<Input, Data>(
  options: WorkerOptions<Input, Data>,
): Promise<Worker> {
  const settings = readWorkerOptions(options);
  const { db, name, concurrency, limit, limitPerKey } = settings;
  await checkSchedules(settings);
  await db.ensure(jobsSchema);
  const scheduler = await openScheduler(settings);
  const upkeep = await startUpkeep(settings);
  scheduler?.start();

  const host = createHost(settings);
  const leases = new JobLeases(settings);
  const waits = new Waits();
  const countsRunning = Boolean(limit.running ?? limitPerKey.running);
  let ends = 0;
  let stopped: Promise<void> | undefined;

  const mayOverlap = settings.idempotent === true && !countsRunning;

  const leased: LeasedWorker<ClaimedJob, LoadedJob, JobTask> = new LeasedWorker({
    ...settings,
    name: 'job',
    // Jobs are weighed as they are in memory, parsed value and all.
    budget: 2 * standardBudget(),
    // Otherwise two halves take turns, one being claimed while the other ends.
    claimSize: mayOverlap ? BATCH_SIZE : BATCH_SIZE / 2,
    idleInterval: 2 * settings.pollInterval,
    store: leases,
    createTask: (job, grow) =>
      new JobTask(host, job, ({ result }) => {
        grow(result?.length ?? 0);
        // The next claim overlaps the commit of this end, unless a crash would leave more jobs in doubt for it.
        if (mayOverlap) leased.vacate(job.id);
      }),
    onEnd({ job, ending }) {
      ends++;
      if (ending?.status === 'waiting' || ending?.status === 'unstarted') look();
      if (!countsRunning) return;
      leases.free(job.row.key);
      leased.wake();
    },
  });

  function look(what?: { leases: boolean }): void {
    leases.backlog.expectNews(what);
    leased.wake();
  }

  const unlisten = db.listen(channelOf(name), look);
  const leavePoller = Poller.of(db).join(settings, () => look({ leases: true }));

  async function isIdle(): Promise<boolean> {
    if (!leased.isEmpty) return false;
    look({ leases: true });
    return !(await isBusy(upkeepOf(db), name)) && leased.isEmpty;
  }

  async function idle(given: unknown): Promise<void> {
    const signal = readWaitSignal('idle', given);
    if (scheduler) await waits.until(() => scheduler.check().then(() => true), signal);
    await waits.until(isIdle, signal);
  }

  async function runDue(): Promise<number> {
    await upkeep.announce();
    const nextTick = await scheduler?.check();
    for (let before = -1; before !== ends; ) {
      before = ends;
      leases.refresh();
      leased.wake();
      await waits.until(() => leases.isSettled && leased.isEmpty);
    }
    return Math.min(nextTick ?? Infinity, (await readNextWait(upkeepOf(db), name)) ?? Infinity);
  }

  async function stop(): Promise<void> {
    removeLive();
    unlisten();
    leavePoller();
    waits.stop();
    await Promise.all([leased.stop(), upkeep.stop(), scheduler?.stop()]);
    // Others may take what was handed back, and the places that this worker had in the limits.
    db.notify(channelOf(name));
  }

  const worker: Worker = {
    kind: 'worker',
    name,
    db,
    idle,
    use: (hooks) => host.hooks.add(hooksRule(hooks, 'use')),
    on: (event, listener) => host.reporter.events.on(event, listener),
    stats: () => ({ running: leased.running, concurrency, ...host.reporter.counts }),
    stop: () => (stopped ??= stop()),
  };
  const removeLive = addLiveWorker({ worker, runDue, ends: () => ends });
  return worker;
}
