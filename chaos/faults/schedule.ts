import { LINKS, PROCESSES, SERVERS } from '../cluster/layout.js';
import { Dice } from '../dice.js';

interface Kind {
  /** How many of it are in the deck. */
  cards: number;
  targets: readonly string[];
  /** In milliseconds. */
  lasts: [least: number, most: number];
}

const processes = PROCESSES.map(({ name }) => name);
const linksTo = (end: RegExp): string[] => LINKS.filter((link) => end.test(link));

const KINDS = {
  'kill-process': { cards: 4, targets: processes, lasts: [0, 500] },
  'freeze-process': { cards: 6, targets: processes, lasts: [800, 3000] },
  'crash-postgres': { cards: 1, targets: ['postgres'], lasts: [0, 300] },
  'crash-nats': { cards: 1, targets: ['nats'], lasts: [0, 500] },
  'crash-redis': { cards: 1, targets: ['redis'], lasts: [0, 500] },
  'freeze-server': { cards: 1, targets: SERVERS, lasts: [500, 2500] },
  'purge-broker': { cards: 1, targets: ['nats'], lasts: [0, 0] },
  'cut-link': { cards: 7, targets: LINKS, lasts: [0, 600] },
  'silence-link': { cards: 5, targets: LINKS, lasts: [500, 3000] },
  'delay-link': { cards: 5, targets: LINKS, lasts: [500, 1500] },
  'lose-reply': { cards: 8, targets: linksTo(/>(?!postgres)/), lasts: [1000, 1500] },
  'lose-commit-reply': { cards: 7, targets: linksTo(/>postgres/), lasts: [1000, 1500] },
  'deliver-late': { cards: 3, targets: linksTo(/>(postgres|shop|teller)/), lasts: [1000, 1500] },
} satisfies Record<string, Kind>;

export type FaultKind = keyof typeof KINDS;
export const FAULT_KINDS = Object.keys(KINDS) as FaultKind[];

export interface Fault {
  /** Milliseconds from the start of the load. */
  at: number;
  kind: FaultKind;
  target: string;
  duration: number;
}

export interface SchedulePlan {
  seed: number;
  seconds: number;
  perSecond: number;
  allows: (kind: FaultKind, target: string) => boolean;
}

/** Deals faults from a shuffled deck, so that every kind comes up within each 50. */
export function scheduleFaults({ seed, seconds, perSecond, allows }: SchedulePlan): Fault[] {
  const dice = new Dice(seed);
  const cards = FAULT_KINDS.flatMap((kind) => {
    const { cards: copies, targets, lasts }: Kind = KINDS[kind];
    const card = { kind, lasts, targets: targets.filter((target) => allows(kind, target)) };
    return card.targets.length > 0 ? Array.from({ length: copies }, () => card) : [];
  });
  const count = Math.round(seconds * perSecond);
  const faults: Fault[] = [];
  while (faults.length < count && cards.length > 0) {
    for (const { kind, lasts, targets } of dice.shuffle(cards)) {
      const at = Math.floor(((faults.length + dice.fraction()) * 1000) / perSecond);
      faults.push({ at, kind, target: dice.pick(targets), duration: dice.between(...lasts) });
    }
  }
  return faults.slice(0, count);
}
