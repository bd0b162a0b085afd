import type { Timer } from '../../../core/clock.js';
import type { Context } from '../context.js';
import { peekCursors } from '../store/cursors.js';
import type { Entry, Lane } from './lane.js';

const LANES_PER_POLL = 500;
const POLL_EVERY = 10;
/** If no polled cursor moves for this long, nobody is working toward the waiting events. */
const STANDSTILL = 250;
/** After a sign of another instance, keys are looked at in bulk before they run, for this long. */
const WARY_FOR = 1000;

/**
 * Watches the cursors of early events for a moment, without locking them. When instances share a
 * backlog most events are a little early, and parking each would copy the whole backlog into the
 * database, faster than it is handled.
 */
export class CursorPoller {
  private waryUntil = -Infinity;
  /** Runs from the last sign of movement. While there is none, it is a standstill. */
  private moving: Timer | undefined;
  private timer: Timer | undefined;
  private polling: Promise<void> | undefined;
  private stopped = false;

  constructor(
    private readonly context: Context,
    /** The lanes that are `'polling'`. */
    private readonly lanes: Set<Lane>,
    private readonly isHungry: () => boolean,
  ) {}

  get isWary(): boolean {
    return this.context.clock.now() < this.waryUntil;
  }

  readonly beWary = (): void => {
    this.waryUntil = this.context.clock.now() + WARY_FOR;
  };

  /** Told that a lane has begun `'polling'`. */
  wake(): void {
    if (this.lanes.size === 1) this.sawMovement();
    this.pollIn(0);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.timer?.cancel();
    await this.polling;
    this.moving?.cancel();
  }

  private sawMovement(): void {
    this.moving?.cancel();
    this.moving = this.context.timers.setTimer(() => (this.moving = undefined), STANDSTILL);
    this.moving.unref();
  }

  private pollIn(delay: number): void {
    if (this.timer || this.stopped || this.lanes.size === 0) return;
    this.timer = this.context.timers.setTimer(() => {
      this.polling = this.poll().then((next) => {
        this.timer = undefined;
        this.pollIn(next);
      });
    }, delay);
  }

  private async poll(): Promise<number> {
    const { upkeep, groupId, clock, handlerTimeout } = this.context;
    const unseen = [...this.lanes].filter(({ state }) => state.known.position === undefined);
    const lanes = [...new Set([...unseen, ...this.lanes])].slice(0, LANES_PER_POLL);
    const keys = lanes.map(({ key, state }) => ({ key, position: state.known.position }));
    // If the database fails, the lanes go to be reconciled, which reports it.
    const found = await peekCursors(upkeep, groupId, keys).catch(() => undefined);
    const sightings = new Map(found?.map((row) => [row.key, row]));
    if (
      keys.some(({ key, position }) => (sightings.get(key)?.sequence ?? 0) > (position ?? Infinity))
    ) {
      this.sawMovement();
      this.beWary();
    }
    // Half of an event's time with a broker that cannot extend it is gone.
    const oldest = clock.now() - handlerTimeout / 2;
    for (const lane of lanes) {
      if (!this.lanes.delete(lane)) continue;
      this.lanes.add(lane);
      const { position: known } = lane.state.known;
      const sighting = sightings.get(lane.key);
      lane.apply({
        type: 'peeked',
        position: sighting ? Math.max(known ?? 0, sighting.sequence) : known,
        troubled: !found || sighting?.troubled === true,
        standstill: !this.moving || (lane.entries[0] as Entry).arrivedAt < oldest,
      });
    }
    if (unseen.length > LANES_PER_POLL) return 0;
    return this.isHungry() ? POLL_EVERY : 5 * POLL_EVERY;
  }
}
