import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FaultProxy } from 'trysail/testing';
import { check } from './checker/check.js';
import type { History } from './checker/history.js';
import { checkLevels, levelsOf } from './checker/levels.js';
import { tally } from './checker/tally.js';
import { type Cluster, startCluster } from './cluster/cluster.js';
import { OPENING_BALANCE, readFinalState } from './cluster/databases.js';
import { drain } from './cluster/drain.js';
import { readGauges } from './cluster/gauges.js';
import { Dice } from './dice.js';
import { COMMIT, Nemesis } from './faults/nemesis.js';
import { type FaultKind, scheduleFaults } from './faults/schedule.js';
import { startLoad } from './load/load.js';
import { watchStalls } from './load/recorder.js';
import { Workload } from './load/workload.js';
import type { Summary } from './report.js';

export const PROFILES = {
  full: {
    rates: { events: 8000, transfers: 60, sagas: 12 },
    eventsInPosting: 180,
    faultsPerSecond: 2,
    retention: 3_600_000,
  },
  light: {
    rates: { events: 600, transfers: 40, sagas: 12 },
    eventsInPosting: 60,
    faultsPerSecond: 2,
    retention: 3_600_000,
  },
  soak: {
    rates: { events: 180, transfers: 10, sagas: 3 },
    eventsInPosting: 60,
    faultsPerSecond: 0.5,
    retention: 60_000,
  },
};

export interface RunPlan {
  seed: number;
  seconds: number;
  profile: keyof typeof PROFILES;
  /** Keeps only the faults whose `KIND TARGET` matches. */
  only?: RegExp | undefined;
  /** Milliseconds between faults, in place of the profile's rate. */
  every?: number | undefined;
}

/** Each run leaves its logs, history and summary in a folder here. */
export const RESULTS = fileURLToPath(new URL('../build/chaos/', import.meta.url));

/** A soak never kills these, since a leak would go with them. */
const WATCHED = ['teller-1', 'ledger-1', 'ledger-2', 'coordinator-1', 'shop-1'];

export async function faultRun(plan: RunPlan): Promise<Summary> {
  const directory = join(RESULTS, `${plan.profile}-${plan.seed}`);
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  const cluster = await startCluster(directory, PROFILES[plan.profile].retention);
  const save = (name: string, value: unknown): void =>
    writeFileSync(join(directory, `${name}.json`), JSON.stringify(value));
  return exercise(cluster, plan, save).finally(() => cluster.stop());
}

async function exercise(
  cluster: Cluster,
  plan: RunPlan,
  save: (name: string, value: unknown) => void,
): Promise<Summary> {
  const { seed, seconds, profile } = plan;
  const { rates, eventsInPosting, faultsPerSecond } = PROFILES[profile];
  const perSecond = plan.every ? 1000 / plan.every : faultsPerSecond;
  const services = [...cluster.services.values()];
  const workload = new Workload(cluster, eventsInPosting);
  const nemesis = new Nemesis(cluster);
  const stopWatching = watchStalls(workload.calls.stalls);

  await loseOneCommitReply(cluster, workload, seed);
  const stopLoad = startLoad(cluster, workload, seed, rates);
  const watched = services.filter(({ name }) => WATCHED.includes(name));
  const [readings] = await Promise.all([
    profile === 'soak' ? readGauges(cluster, watched, seconds) : [],
    nemesis.run(scheduleFaults({ seed, seconds, perSecond, allows: allowedBy(plan) })),
  ]);
  const healedAt = performance.now();
  await stopLoad();
  const deadRoutes = await workload.probeRoutes(new Dice(-seed));
  stopWatching();

  const progress: string[] = [];
  const undrained = await drain(
    cluster,
    progress,
    nemesis.struck['purge-broker'] ? () => nemesis.replay() : undefined,
  );
  if (deadRoutes > 0) undrained['routes that never worked again'] = deadRoutes;
  const drainSeconds = (performance.now() - healedAt) / 1000;
  const history: History = {
    ...workload.calls,
    openingBalance: OPENING_BALANCE,
    final: await readFinalState(cluster.databases),
    undrained,
    crashes: services.flatMap(({ crashes }) => crashes),
  };
  const levels = levelsOf(readings);
  const counts = tally(history);
  counts.witnessed['events replayed after a purge'] = nemesis.eventsReplayed;
  const violations = [...check(history), ...checkLevels(levels)];
  const summary = {
    seeds: [seed],
    seconds,
    drainSeconds,
    faults: nemesis.struck,
    ...counts,
    levels,
    violations,
  };
  save('history', { ...history, faults: nemesis.diary, drain: progress, readings });
  save('summary', summary);
  return summary;
}

function allowedBy({ seed, profile, only }: RunPlan): (kind: FaultKind, target: string) => boolean {
  return (kind, target) => {
    // Even seeds have no purge and so no replay, which would also mend a loss with another cause.
    if (kind === 'purge-broker' && seed % 2 === 0) return false;
    if (kind === 'kill-process' && profile === 'soak' && WATCHED.includes(target)) return false;
    return only?.test(`${kind} ${target}`) ?? true;
  };
}

/** Every run opens with this, so that none depends on luck to see it. */
async function loseOneCommitReply(
  cluster: Cluster,
  workload: Workload,
  seed: number,
): Promise<void> {
  const link = cluster.links.get('teller-1>postgres') as FaultProxy;
  const dice = new Dice(seed);
  for (let tries = 0; tries < 20; tries++) {
    link.loseReply({ to: COMMIT });
    if ((await workload.post(dice, workload.tellers[0])).code === 'COMMIT_UNKNOWN') break;
  }
  link.heal();
}
