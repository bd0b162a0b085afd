import { setTimeout as pause } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.js';
import { eventsBehind } from '../cluster/drain.js';
import { Dice } from '../dice.js';
import { CALL_LIMIT } from './recorder.js';
import { EVENTS_IN_POSTING, type Workload } from './workload.js';

/** The most that is asked for each second. A slow or broken cluster gets less. */
export interface Rates {
  events: number;
  transfers: number;
  sagas: number;
}

const CALLERS = 8;
/** Publishing waits while the ledger is this many seconds behind, so that the drain stays short. */
const MOST_LAG = 2;

/** How long the services have to answer again once the faults have stopped. */
const RECOVERY_LIMIT = 60_000;

/**
 * Starts the callers. The result stops them once every route has worked again, and gives the number
 * of routes that never did.
 */
export function startLoad(
  cluster: Cluster,
  workload: Workload,
  seed: number,
  rates: Rates,
): () => Promise<number> {
  let isRunning = true;
  let behind = 0;
  let callers = 0;

  async function repeat(interval: number, act: (dice: Dice) => Promise<unknown>): Promise<void> {
    const dice = new Dice(seed * 1000 + ++callers);
    await pause(interval * dice.fraction());
    while (isRunning) await Promise.all([act(dice), pause(interval)]);
  }
  const atRate = (rate: number, act: (dice: Dice) => Promise<unknown>): Promise<void>[] =>
    Array.from({ length: CALLERS }, () => repeat((1000 * CALLERS) / rate, act));

  const running = Promise.all([
    repeat(1000, async () => (behind = await eventsBehind(cluster).catch(() => behind))),
    ...atRate(rates.events / EVENTS_IN_POSTING, async (dice) => {
      if (behind < MOST_LAG * rates.events) await workload.post(dice);
    }),
    ...atRate(rates.transfers, (dice) => workload.transfer(dice)),
    ...atRate(rates.sagas, (dice) => workload.startSaga(dice)),
  ]);

  return async () => {
    const unheard = workload.awaitEveryRoute();
    const giveUpAt = performance.now() + RECOVERY_LIMIT;
    while (unheard() > 0 && performance.now() < giveUpAt) await pause(100);
    isRunning = false;
    await Promise.race([running, pause(10 * CALL_LIMIT, undefined, { ref: false })]);
    return unheard();
  };
}
