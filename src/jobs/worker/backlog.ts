import { ScanFloor } from '../../background/scan-floor.js';
import { upkeepOf } from '../../database/shares.js';
import type { Database } from '../../database/types.js';
import { channelOf } from '../store/schema.js';
import {
  findLanes,
  type LaneName,
  PROMOTION_BATCH,
  promoteJobs,
  type Survey,
} from '../store/surveys.js';
import { Lanes } from './lanes.js';
import type { WorkerSettings } from './options.js';
import { Poller } from './poller.js';

const SWEEP_PAGE = 1000;
/** A worker with jobs in hand, and no news, surveys this often. */
const BUSY_INTERVAL = 25;
/** A lease is looked for this far behind the last one seen, in case its claim committed late. */
const LEASE_MARGIN = 10_000;

/** Where the next survey starts. Times are the database's. */
interface Floor {
  seen: string | undefined;
  delaysFrom: number;
  leasesFrom: number;
}

const BOTTOM: Floor = { seen: undefined, delaysFrom: 0, leasesFrom: 0 };

/**
 * What one worker knows of the jobs that are due. It learns only what is new since its last survey,
 * and after a flood of jobs, or once a minute, sweeps the table for lanes.
 */
export class Backlog {
  readonly lanes = new Lanes();
  /** Whether some lease has run out, or some job is due to be verified. */
  hasLapsed = false;
  private readonly floor: ScanFloor<Floor>;
  private readonly db: Database;
  private readonly poller: Poller;
  private sweep: { last: LaneName | undefined } | undefined;
  private sweepAt = 0;
  private surveyAt = 0;
  private nextDelayAt = Infinity;
  private wantsLeases = true;

  constructor(private readonly settings: WorkerSettings) {
    this.floor = new ScanFloor(BOTTOM, settings.clock);
    this.db = upkeepOf(settings.db);
    this.poller = Poller.of(settings.db);
  }

  get known(): Floor {
    return this.floor.current;
  }

  /** When there will be more to learn, by the worker's clock. */
  get nextAt(): number {
    const { hasRoom, hasForgotten } = this.lanes;
    const sweepAt = this.sweep ? 0 : hasForgotten ? this.sweepAt : Infinity;
    return Math.min(this.nextDelayAt, hasRoom ? sweepAt : Infinity);
  }

  /** Has the next update survey, and with `leases` look for those that have run out too. */
  expectNews({ leases = false } = {}): void {
    this.surveyAt = 0;
    this.wantsLeases ||= leases;
  }

  async update(): Promise<void> {
    const { clock, name } = this.settings;
    const isDue = clock.now() >= Math.min(this.surveyAt, this.nextDelayAt);
    if (isDue || !this.lanes.hasReady || !this.known.seen) {
      const { dueDelay } = await this.survey();
      const promoted = dueDelay === null ? 0 : await promoteJobs(this.db, name, dueDelay - 1);
      if (promoted > 0) {
        this.settings.db.notify(channelOf(name));
        await this.survey();
      }
      if (promoted === PROMOTION_BATCH) this.nextDelayAt = 0;
    }
    await this.sweepOnward();
    this.lanes.wakeDue(clock.now());
  }

  private async survey(): Promise<Survey> {
    const { clock, name, pollInterval } = this.settings;
    const { wantsLeases } = this;
    this.wantsLeases = false;
    this.surveyAt = clock.now() + BUSY_INTERVAL;
    let survey!: Survey;
    await this.floor.advance(async (last, rescan) => {
      const from = rescan ? BOTTOM : last;
      const leasesFrom = wantsLeases || rescan ? from.leasesFrom : undefined;
      survey = await this.poller.survey({ ...from, name, leasesFrom, horizon: 2 * pollInterval });
      const { snapshot, now, dueDelay, dueLease } = survey;
      return {
        seen: snapshot,
        // A millisecond to spare, as times are rounded on their way here and back.
        delaysFrom: (dueDelay ?? now) - 1,
        leasesFrom: leasesFrom === undefined ? last.leasesFrom : (dueLease ?? now) - LEASE_MARGIN,
      };
    });
    this.hasLapsed ||= survey.dueLease !== null;
    this.nextDelayAt = clock.now() + ((survey.nextDelay ?? Infinity) - survey.now);
    if (survey.isFlooded) {
      this.lanes.dropFloors();
      this.sweepAt = 0;
    }
    for (const arrival of survey.arrivals) this.lanes.note(...arrival);
    return survey;
  }

  private async sweepOnward(): Promise<void> {
    const { clock, name, pollInterval } = this.settings;
    const { lanes } = this;
    if (!this.sweep && lanes.hasForgotten && clock.now() >= this.sweepAt) {
      this.sweep = { last: undefined };
      this.sweepAt = Infinity;
      lanes.hasForgotten = false;
    }
    if (!this.sweep || !lanes.hasRoom) return;
    const found = await findLanes(this.db, name, this.sweep.last, SWEEP_PAGE);
    for (const lane of found) lanes.note(...lane);
    this.sweep = found.length < SWEEP_PAGE ? undefined : { last: found.at(-1) };
    if (this.sweep) return;
    lanes.isWhole = !lanes.hasForgotten;
    // Unless a flood has asked for the next at once, or too many keys at their limits would keep it sweeping.
    this.sweepAt = Math.min(this.sweepAt, clock.now() + pollInterval);
  }
}
