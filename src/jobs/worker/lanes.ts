/** The ready jobs with one priority and one key. */
export interface Lane {
  readonly priority: number;
  readonly key: string;
  /** None of them has a lower number, so a claim need not read the entries that finished jobs leave. */
  floor: number;
  /** Set while it is out of the turns, as its key is at a limit. */
  restsUntil: number | undefined;
}

/** With more lanes than this, a worker forgets some, and finds them again in turn. */
const MOST_LANES = 20_000;

/** The lanes that a worker knows to have jobs, and whose turn it is. It does no I/O. */
export class Lanes {
  /** Set when a lane that may have jobs has been forgotten. */
  hasForgotten = false;
  /** Whether every lane with jobs is known. If not, a new one may have older jobs than the one that told of it. */
  isWhole = false;
  /** No resting lane is due back before this. */
  nextReturn = Infinity;
  /** By priority and key. Within a priority, the next to be served is first. */
  private readonly turns = new Map<number, Map<string, Lane>>();
  /** By key and priority. */
  private readonly resting = new Map<string, Map<number, Lane>>();
  private count = 0;

  constructor(private readonly most = MOST_LANES) {}

  get hasReady(): boolean {
    return this.turns.size > 0;
  }

  get hasRoom(): boolean {
    return this.count <= this.most;
  }

  /** Notes that a lane has a job, with this number if that is known. A new lane joins the end of the turns. */
  note(priority: number, key: string, number?: number): void {
    const lane = this.turns.get(priority)?.get(key) ?? this.resting.get(key)?.get(priority);
    if (lane) {
      if (number === undefined) return;
      lane.floor = Math.min(lane.floor, number);
      this.wake(lane);
    } else if (this.count < 2 * this.most) {
      const floor = this.isWhole ? (number ?? 0) : 0;
      this.enter({ priority, key, floor, restsUntil: undefined });
    } else {
      this.forgot();
    }
  }

  /** Up to `most` lanes whose turn it is, all of the highest priority. */
  next(most: number): Lane[] {
    const lanes: Lane[] = [];
    for (const lane of this.turns.get(Math.max(...this.turns.keys()))?.values() ?? []) {
      if (lanes.push(lane) === most) break;
    }
    return lanes;
  }

  /** A lane has had its turn. It goes to the back, rests until a time, or with no `head` is empty. */
  served(lane: Lane, head: number | null, restsUntil?: number): void {
    this.leave(lane);
    if (head === null) return;
    lane.floor = head;
    lane.restsUntil = restsUntil;
    this.enter(lane);
    if (!this.hasRoom) this.forgetOne(lane);
  }

  /** Brings a key's lanes back, as one of its jobs has ended. */
  wakeKey(key: string): void {
    for (const lane of this.resting.get(key)?.values() ?? []) this.wake(lane);
  }

  /** Brings back the lanes whose rest is over. */
  wakeDue(now: number): void {
    if (now < this.nextReturn) return;
    this.nextReturn = Infinity;
    for (const lanes of this.resting.values()) {
      for (const lane of lanes.values()) {
        const { restsUntil = 0 } = lane;
        if (restsUntil <= now) this.wake(lane);
        else this.nextReturn = Math.min(this.nextReturn, restsUntil);
      }
    }
  }

  /** For when jobs may have arrived unseen in any lane. */
  dropFloors(): void {
    this.forgot();
    for (const lanes of [...this.turns.values(), ...this.resting.values()]) {
      for (const lane of lanes.values()) lane.floor = 0;
    }
  }

  private wake(lane: Lane): void {
    if (lane.restsUntil === undefined) return;
    this.leave(lane);
    lane.restsUntil = undefined;
    this.enter(lane);
  }

  /** A resting lane is missed least, and next the one just served, unless a lower priority is waiting. */
  private forgetOne(served: Lane): void {
    const [resting] = this.resting.values().next().value?.values() ?? [];
    if (!resting && served.priority > Math.min(...this.turns.keys())) return;
    this.leave(resting ?? served);
    this.forgot();
  }

  private forgot(): void {
    this.hasForgotten = true;
    this.isWhole = false;
  }

  private enter(lane: Lane): void {
    const { priority, key, restsUntil } = lane;
    this.count++;
    if (restsUntil === undefined) return put(this.turns, priority, key, lane);
    this.nextReturn = Math.min(this.nextReturn, restsUntil);
    put(this.resting, key, priority, lane);
  }

  private leave({ priority, key, restsUntil }: Lane): void {
    this.count--;
    if (restsUntil === undefined) remove(this.turns, priority, key);
    else remove(this.resting, key, priority);
  }
}

function put<Outer, Inner>(
  maps: Map<Outer, Map<Inner, Lane>>,
  outer: Outer,
  inner: Inner,
  lane: Lane,
): void {
  maps.set(outer, (maps.get(outer) ?? new Map<Inner, Lane>()).set(inner, lane));
}

function remove<Outer, Inner>(
  maps: Map<Outer, Map<Inner, Lane>>,
  outer: Outer,
  inner: Inner,
): void {
  const map = maps.get(outer);
  if (map?.delete(inner) && map.size === 0) maps.delete(outer);
}
