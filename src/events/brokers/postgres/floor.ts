import type { Clock } from '../../../core/clock.js';
import type { BrokerStore, Group } from './store.js';

const SURVEY_EVERY = 500;
const RESCAN_EVERY = 60_000;
/** Covers rounding, and version 0.1, which reads the time just before it takes the stream's lock. */
const MARGIN = 1000;

/**
 * A time before which none of a group's deliveries is due, so that polls can start there. While a long
 * transaction is open anywhere, acknowledged rows stay in the index, and a poll from the start reads them all.
 */
export class Floor {
  /** In the database's milliseconds. */
  time = 0;
  /** Every delivery that was made due before this had committed by the last survey. */
  private committed = 0;
  private databaseTime = 0;
  private surveyAt = -Infinity;
  private rescanAt = -Infinity;

  constructor(
    private readonly store: BrokerStore,
    private readonly group: Group,
    private readonly clock: Clock,
  ) {}

  /** Raises the floor, now and then. It stays below whatever is due or may yet commit. */
  async keepUp(): Promise<void> {
    const { store, group, clock } = this;
    if (clock.now() < this.surveyAt) return;
    // The rare look at the whole queue finds what no rule here foresees, such as a row changed by hand.
    const rescan = clock.now() >= this.rescanAt;
    const from = rescan ? 0 : this.time;
    const { now, quiet, earliest } = await store.survey(group, from);
    const setBack = now < this.databaseTime - MARGIN;
    if (rescan || setBack) await store.bringForward(group, setBack);
    if (rescan) this.rescanAt = clock.now() + RESCAN_EVERY;
    const lowest = Math.min(earliest ?? now, this.committed) - MARGIN;
    this.time = setBack ? 0 : Math.max(from, lowest);
    if (setBack) this.committed = 0;
    if (quiet) this.committed = now;
    this.databaseTime = now;
    this.surveyAt = clock.now() + SURVEY_EVERY;
  }
}
