import { type Loop, startLoop } from '../../background/loop.js';
import { CLEANUP_TIMEOUT } from '../../background/stop.js';
import type { Environment } from '../../core/environment.js';
import { show } from '../../core/show.js';
import { upkeepOf } from '../../database/shares.js';
import { READ_COMMITTED } from '../../database/sql.js';
import { readTime } from '../../database/time.js';
import type { Database, Transaction } from '../../database/types.js';
import { checkJob } from '../definition.js';
import type { JobDefinition, NewJob } from '../types.js';
import { ticksOf } from './cron.js';
import type { ScheduleSettings } from './options.js';
import { LOOK_INTERVAL, type Plan, plan, type Timing } from './plan.js';
import { createSchedules, lockSchedules, type ScheduleUpdate, saveSchedules } from './store.js';
import { tickId } from './tick-id.js';

/** How often a tick that waits for the last job looks again. */
const HOLD_INTERVAL = 1000;
/** A worker that freezes with the schedules locked holds the others up no longer than this. */
const LOCKING = { ...READ_COMMITTED, idleTimeout: '5s' } as const;

export interface SchedulerOptions extends Environment {
  db: Database;
  job: JobDefinition;
  schedules: ScheduleSettings[];
}

/** Adds the jobs of one worker's schedules. Every worker has one, and a row lock lets one add each tick. */
export interface Scheduler {
  /** Adds what is due, and gives the milliseconds until a later tick. */
  check(): Promise<number>;
  /** Checks at each tick from now on. */
  start(): void;
  stop(): Promise<void>;
}

function jobOf(
  { name, data, key, priority, metadata }: ScheduleSettings,
  at: number,
): NewJob<unknown> {
  const tick = new Date(at).toISOString();
  return {
    id: tickId(name, tick),
    data,
    key,
    priority,
    metadata: { ...metadata, schedule: name, tick },
  };
}

/** Refuses a schedule whose jobs `add` would refuse. It writes nothing. */
export async function checkSchedules({ job, schedules }: SchedulerOptions): Promise<void> {
  for (const schedule of schedules) {
    await checkJob(job, jobOf(schedule, 0), `The schedule ${show(schedule.name)}`);
  }
}

/** Resolves once the schedules are stored, and any tick missed while no worker ran has its job. */
export async function openScheduler(options: SchedulerOptions): Promise<Scheduler | undefined> {
  const { clock, logger } = options;
  // Its data has been checked against its schema.
  const job = options.job as unknown as JobDefinition<unknown>;
  if (options.schedules.length === 0) return undefined;
  const db = upkeepOf(options.db);
  const schedules = options.schedules.map((schedule): ScheduleSettings & Timing => ({
    ...schedule,
    ticks: ticksOf(schedule.cron, schedule.timeZone),
  }));
  const names = schedules.map(({ name }) => name);
  const plans = new Map<string, Plan>();

  /** A schema can change its mind, as about a date that has passed. The other schedules must go on. */
  const canAdd = (schedule: ScheduleSettings): Promise<boolean> =>
    checkSchedules({ ...options, schedules: [schedule] }).then(
      () => true,
      (err) => {
        const fields = { job: job.name, schedule: schedule.name, err };
        logger.error(fields, "A schedule's data no longer fits its schema, so it adds no job.");
        return false;
      },
    );

  async function look(tx: Transaction, isStarting: boolean): Promise<number[]> {
    // On every look, since a schedule is forgotten during a long enough outage.
    await createSchedules(tx, job.name, schedules);
    const states = await lockSchedules(tx, job.name, names);
    const now = await readTime(tx);
    const updates: ScheduleUpdate[] = [];
    for (const schedule of schedules) {
      const [state, previous] = [states.get(schedule.name), plans.get(schedule.name)];
      if (!state) continue;
      const next = plan(schedule, state, { now, isStarting, previous });
      plans.set(schedule.name, next);
      if (next.action === 'stand-by') continue;
      if (next.action === 'add' && !(await canAdd(schedule))) continue;
      if (next.action === 'hold' && previous?.action !== 'hold') {
        const fields = { job: job.name, schedule: schedule.name };
        logger.warn(
          fields,
          "A schedule's last job is unfinished, so its next waits for it to end.",
        );
      }
      const added =
        next.action === 'add' ? await job.add(tx, jobOf(schedule, next.tick)) : undefined;
      updates.push({ ...schedule, nextAt: next.nextAt, added: added?.id });
    }
    await saveSchedules(tx, job.name, updates, now);
    return Array.from(plans.values(), ({ nextAt }) => nextAt - now);
  }

  /** The milliseconds until each schedule's next tick, which for one that is held has passed. */
  const waits = (isStarting = false): Promise<number[]> =>
    db.transaction((tx) => look(tx, isStarting), LOCKING);

  const run = async (): Promise<number> =>
    Math.min(...(await waits()).map((wait) => (wait > 0 ? wait : HOLD_INTERVAL)));

  await waits(true);
  let loop: Loop | undefined;
  return {
    check: async () => Math.min(...(await waits()).filter((wait) => wait > 0)),
    start() {
      const timings = { interval: LOOK_INTERVAL, stopTimeout: CLEANUP_TIMEOUT };
      loop = startLoop({ name: `${job.name} schedules`, run, ...timings, clock, logger });
    },
    stop: async () => loop?.stop(),
  };
}
