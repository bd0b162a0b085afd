import { ScanFloor } from '../../../background/scan-floor.js';
import type { Clock } from '../../../core/clock.js';
import type { BrokerStore, Group } from './store.js';

const SURVEY_EVERY = 500;
/** Covers rounding, and version 0.1, which reads the time just before it takes the stream's lock. */
const MARGIN = 1000;

/** Where a group's polls start. Times are the database's, in milliseconds. */
export interface Floor {
  /** None of the group's deliveries is due before this. */
  time: number;
  /** Every delivery that was made due before this had committed by the last survey. */
  committed: number;
  surveyedAt: number;
}

export const newFloor = (clock: Clock): ScanFloor<Floor> =>
  new ScanFloor({ time: 0, committed: 0, surveyedAt: 0 }, clock, SURVEY_EVERY);

/** Raises the floor, when that is due. It stays below whatever is due or may yet commit. */
export function raiseFloor(
  floor: ScanFloor<Floor>,
  store: BrokerStore,
  group: Group,
): Promise<Floor> {
  return floor.advance(async (before, rescan) => {
    const from = rescan ? 0 : before.time;
    const { now, quiet, earliest } = await store.survey(group, from);
    const setBack = now < before.surveyedAt - MARGIN;
    if (rescan || setBack) await store.bringForward(group, setBack);
    const committed = setBack ? 0 : before.committed;
    const time = setBack ? 0 : Math.max(from, Math.min(earliest ?? now, committed) - MARGIN);
    return { time, committed: quiet ? now : committed, surveyedAt: now };
  });
}
