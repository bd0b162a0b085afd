import { systemClock, type Timer } from '../../core/clock.js';
import { statement } from '../../database/statement.js';
import type { Context } from './context.js';
import type { Entry, Lane } from './lane.js';

const LANES_PER_LOOK = 500;
const LOOK_EVERY = 10;
/** If no watched cursor moves for this long, nobody is working toward the waiting events. */
const STANDSTILL = 250;

const peek = statement(`
  select found.*
  from unnest($2::text[], $3::bigint[]) as wanted (key, known),
  lateral (
    select key, sequence::float8,
      attempts > 0 or crashes > 0 or blocked_at is not null as troubled
    from trysail.cursors where group_id = $1::integer and key = wanted.key
    limit 1
  ) found
  where found.troubled or found.sequence is distinct from wanted.known`);

type Sighting = { key: string; sequence: number; troubled: boolean };

interface Owner {
  /** Takes a lane back: it can run, or it is `doubted` and must be sorted. */
  resume(lane: Lane): void;
  /** Told when another instance is seen working on these keys. */
  beWary(): void;
  isHungry(): boolean;
}

/**
 * Holds early events for a moment, and watches their cursors without locking them. When instances
 * share a backlog most events are a little early, and parking each would copy the whole backlog
 * into the database, faster than it is handled.
 */
export class Lookout {
  private readonly watched = new Set<Lane>();
  private movedAt = 0;
  private timer: Timer | undefined;
  private looking: Promise<void> | undefined;
  private stopped = false;

  constructor(
    private readonly context: Context,
    private readonly owner: Owner,
  ) {}

  private get active(): boolean {
    return this.watched.size > 0;
  }

  has(lane: Lane): boolean {
    return this.watched.has(lane);
  }

  watch(lane: Lane): void {
    if (!this.active) this.movedAt = systemClock.now();
    this.watched.add(lane);
    this.lookIn(0);
  }

  release(lane: Lane): void {
    this.watched.delete(lane);
    this.owner.resume(lane);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.timer?.cancel();
    await this.looking;
  }

  private lookIn(delay: number): void {
    if (this.timer || this.stopped || !this.active) return;
    this.timer = systemClock.setTimer(() => {
      this.looking = this.look().then((next) => {
        this.timer = undefined;
        this.lookIn(next);
      });
    }, delay);
  }

  private async look(): Promise<number> {
    const { db, groupId, clock, handlerTimeout } = this.context;
    const all = [...this.watched];
    const unseen = all.filter((lane) => lane.position === undefined);
    const lanes = [...new Set([...unseen, ...all])].slice(0, LANES_PER_LOOK);
    const values = [groupId, lanes.map(({ key }) => key), lanes.map(({ position }) => position)];
    // If the database fails, the lanes go to be sorted, which reports it.
    const found = await db.query<Sighting>(peek, values).catch(() => undefined);
    const sightings = new Map(found?.rows.map((row) => [row.key, row]));
    for (const lane of lanes) {
      const sighting = sightings.get(lane.key);
      if (!this.watched.delete(lane)) continue;
      this.watched.add(lane);
      if (sighting && sighting.sequence > (lane.position ?? Infinity)) {
        this.movedAt = systemClock.now();
        this.owner.beWary();
      }
      if (sighting) lane.position = Math.max(lane.position ?? 0, sighting.sequence);
      lane.unsure = false;
      lane.doubted ||= !found || lane.position === undefined || sighting?.troubled === true;
    }
    const stalled = systemClock.now() - this.movedAt > STANDSTILL;
    const oldest = clock.now() - handlerTimeout / 2;
    for (const lane of this.watched) {
      // Half of its time with the broker is gone, or waiting has stopped paying.
      if (lane.mayLinger && !lane.unsure) {
        lane.doubted = stalled || (lane.entries[0] as Entry).arrivedAt < oldest;
      }
      if (!lane.mayLinger) this.release(lane);
    }
    if (unseen.length > LANES_PER_LOOK) return 0;
    return this.owner.isHungry() ? LOOK_EVERY : 5 * LOOK_EVERY;
  }
}
