import { setTimeout as pause } from 'node:timers/promises';
import type { FaultProxy, LostReplyOptions } from 'trysail/testing';
import { add, type Counts } from '../checker/tally.js';
import type { Cluster } from '../cluster/cluster.js';
import type { ServerName } from '../cluster/layout.js';
import { purgeBroker, replay } from '../cluster/operator.js';
import type { Service } from '../cluster/service.js';
import type { Fault, FaultKind } from './schedule.js';

/** The end of the statement on the wire, which `read committed` does not match. */
export const COMMIT = 'commit\0';

const REPLAY_DELAY = 2000;

/** Brings one fault about and ends it. It resolves to false if the fault met nothing. */
type Inflict = (fault: Fault, cluster: Cluster) => Promise<boolean>;

const victimOf = (
  { target }: Fault,
  { services, servers }: Cluster,
): Service | Cluster['servers']['nats'] => services.get(target) ?? servers[target as ServerName];

const kill: Inflict = async (fault, cluster) => {
  const victim = victimOf(fault, cluster);
  await victim.kill();
  await pause(fault.duration);
  await victim.start();
  return true;
};

const freeze: Inflict = async (fault, cluster) => {
  const victim = victimOf(fault, cluster);
  victim.freeze();
  await pause(fault.duration);
  victim.thaw();
  return true;
};

const onLink =
  (begin: (link: FaultProxy, fault: Fault) => void, evidence: 'open' | 'repliesLost'): Inflict =>
  async (fault, { links }) => {
    const link = links.get(fault.target) as FaultProxy;
    const before = link.stats();
    begin(link, fault);
    await pause(fault.duration);
    link.heal();
    const after = link.stats();
    if (evidence === 'repliesLost') return after.repliesLost > before.repliesLost;
    return before.open > 0 || after.accepted > before.accepted;
  };

const losing = (options: (fault: Fault) => LostReplyOptions): Inflict =>
  onLink((link, fault) => link.loseReply({ times: 3, ...options(fault) }), 'repliesLost');

/** One in four leaves its connections half open for good, where the others get a reset. */
const sometimesHanging = ({ duration }: Fault): LostReplyOptions => ({ hang: duration % 4 === 0 });

const INFLICT: Record<FaultKind, Inflict> = {
  'kill-process': kill,
  'crash-postgres': kill,
  'crash-nats': kill,
  'crash-redis': kill,
  'freeze-process': freeze,
  'freeze-server': freeze,
  'purge-broker': (_fault, cluster) => purgeBroker(cluster).then(() => true),
  'cut-link': onLink((link) => link.reset(), 'open'),
  'silence-link': onLink((link) => link.blackHole(), 'open'),
  'delay-link': onLink((link, { duration }) => link.delay(duration / 4), 'open'),
  'lose-reply': losing(sometimesHanging),
  'lose-commit-reply': losing((fault) => ({ to: COMMIT, ...sometimesHanging(fault) })),
  'deliver-late': losing(({ target, duration }) => ({
    to: target.endsWith('postgres') ? COMMIT : 'POST',
    deliverAfter: duration / 2,
  })),
};

/** Runs a schedule against a cluster. Faults overlap, but each target has one at a time. */
export class Nemesis {
  /** The faults that struck, by kind. */
  readonly struck: Counts = {};
  /** What was done and when, for reading beside the logs. */
  readonly diary: (Fault & { began: string; struck: boolean })[] = [];
  eventsReplayed = 0;

  constructor(private readonly cluster: Cluster) {}

  /** Resolves once every fault has ended, and everything that it killed is back. */
  async run(schedule: Fault[]): Promise<void> {
    const start = performance.now();
    const lines = new Map<string, Promise<void>>();
    for (const fault of schedule) {
      await pause(Math.max(0, start + fault.at - performance.now()));
      const before = lines.get(fault.target) ?? Promise.resolve();
      lines.set(
        fault.target,
        before.then(() => this.inflict(fault)),
      );
    }
    await Promise.all(lines.values());
  }

  async replay(): Promise<void> {
    this.eventsReplayed += await replay(this.cluster);
  }

  private async inflict(fault: Fault): Promise<void> {
    const began = new Date().toISOString();
    const struck = await INFLICT[fault.kind](fault, this.cluster);
    this.diary.push({ ...fault, began, struck });
    if (struck) add(this.struck, fault.kind);
    if (fault.kind === 'purge-broker') await this.replaySoon();
  }

  /** The replay meets faults like everything else. If every try fails, the drain makes one more. */
  private async replaySoon(triesLeft = 5): Promise<void> {
    await pause(REPLAY_DELAY);
    await this.replay().catch(() => (triesLeft > 1 ? this.replaySoon(triesLeft - 1) : undefined));
  }
}
