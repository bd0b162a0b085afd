import type { Clock } from '../core/clock.js';

/** A scan of everything this often finds what no rule foresees, such as a restore or a row changed by hand. */
const RESCAN_EVERY = 60_000;

/**
 * Remembers where the polls of a queue's table can start. While any long transaction is open, the
 * server keeps the index entries of finished rows, and a poll from the start would read them all.
 * Each table has its own way to allow for rows that commit late, so the caller supplies the survey.
 */
export class ScanFloor<Floor> {
  private floor: Floor;
  private surveyAt = -Infinity;
  private rescanAt = -Infinity;

  constructor(
    /** The floor that is below every row. */
    private readonly bottom: Floor,
    private readonly clock: Clock,
    /** The least time between surveys, in milliseconds. */
    private readonly interval = 0,
  ) {
    this.floor = bottom;
  }

  get current(): Floor {
    return this.floor;
  }

  /**
   * Replaces the floor with what `survey` finds, if that is due. With `rescan`, the survey must look
   * at the whole table. One that fails resets the floor, as the server that comes back may be another.
   */
  async advance(survey: (before: Floor, rescan: boolean) => Promise<Floor>): Promise<Floor> {
    const now = this.clock.now();
    if (now < this.surveyAt) return this.floor;
    const rescan = now >= this.rescanAt;
    if (rescan) this.rescanAt = now + RESCAN_EVERY;
    try {
      this.floor = await survey(this.floor, rescan);
    } catch (error) {
      this.reset();
      throw error;
    }
    if (this.interval > 0) this.surveyAt = this.clock.now() + this.interval;
    return this.floor;
  }

  /** Goes back to the bottom, and makes the next survey a rescan. */
  reset(): void {
    this.floor = this.bottom;
    this.surveyAt = this.rescanAt = -Infinity;
  }
}
