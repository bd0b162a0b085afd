import { setTimeout as pause } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.js';
import { type Backlog, backlogOf } from '../cluster/drain.js';
import { Dice } from '../dice.js';
import { CALL_LIMIT } from './recorder.js';
import type { Workload } from './workload.js';

/** The most that is asked for each second. A slow or broken cluster gets less. */
export interface Rates {
  events: number;
  transfers: number;
  sagas: number;
}

const CALLERS = 8;
/** New work waits while this much is unfinished, so that a slow machine still drains soon. */
const MOST_SAGAS = 50;
const MOST_EVENTS = { postings: 25, secondsOfWork: 2 };

/** Starts the callers. The result stops them, and waits a while for calls that are still out. */
export function startLoad(
  cluster: Cluster,
  workload: Workload,
  seed: number,
  rates: Rates,
): () => Promise<void> {
  let isRunning = true;
  let backlog: Backlog = { handled: 0, events: 0, sagas: 0 };
  let bestRate = 0;
  let callers = 0;

  async function repeat(interval: number, act: (dice: Dice) => Promise<unknown>): Promise<void> {
    const dice = new Dice(seed * 1000 + ++callers);
    await pause(interval * dice.fraction());
    while (isRunning) await Promise.all([act(dice), pause(interval)]);
  }
  const atRate = (rate: number, act: (dice: Dice) => Promise<unknown>): Promise<void>[] =>
    Array.from({ length: CALLERS }, () => repeat((1000 * CALLERS) / rate, act));

  async function watchBacklog(): Promise<void> {
    const before = backlog;
    backlog = await backlogOf(cluster).catch(() => before);
    bestRate = Math.max(bestRate * 0.9, backlog.handled - before.handled);
  }

  const running = Promise.all([
    repeat(1000, watchBacklog),
    ...atRate(rates.events / workload.eventsInPosting, async (dice) => {
      const most =
        MOST_EVENTS.postings * workload.eventsInPosting + MOST_EVENTS.secondsOfWork * bestRate;
      if (backlog.events >= most) return;
      // Postings are the heavy calls. Pressing on with them would keep a slow machine from recovering.
      if ((await workload.post(dice)).outcome !== 'done') await pause(200);
    }),
    ...atRate(rates.transfers, (dice) => workload.transfer(dice)),
    ...atRate(rates.sagas, async (dice) => backlog.sagas < MOST_SAGAS && workload.startSaga(dice)),
  ]);

  return async () => {
    isRunning = false;
    await Promise.race([running, pause(10 * CALL_LIMIT, undefined, { ref: false })]);
  };
}
