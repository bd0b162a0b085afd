import { Cron, CronPattern } from 'croner';
import { UsageError } from '../../core/errors.js';
import { type Rule, rule } from '../../core/options.js';
import { show } from '../../core/show.js';
import { messageOf } from '../../core/thrown.js';

/** The ticks of a cron text in a time zone. Times are in milliseconds since 1970. */
export interface Ticks {
  /** The first tick later than `time`. */
  after: (time: number) => number;
  /** The last tick that is not later than `time`. */
  latest: (time: number) => number;
}

const SYNTAX = {
  // With no year, a text that has one tick has them for ever.
  mode: '5-or-6-parts',
  // Takes `0/5` as well as `*/5`.
  sloppyRanges: true,
  // So that `30 2,14 * * *` runs twice on the days when clocks change, as on any other.
  fixedTimeRule: 'no-wildcard',
} as const;

const LONGEST_CRON = 1000;

const cronText = rule<string>(
  "a cron text such as '0 8 * * 1'",
  (value) => typeof value === 'string' && value.length <= LONGEST_CRON,
);

/** A cron text that has ticks, with its spacing made regular. */
export const cronRule: Rule<string> = (value, label) => {
  const cron = cronText(value, label).trim().replace(/\s+/g, ' ');
  const refuse = (reason: string, cause?: unknown): UsageError =>
    new UsageError(`${label} ${show(cron)} ${reason}`, { code: 'INVALID_CRON', cause });
  if (!/^(@\S+|\S+( \S+){4,5})$/.test(cron)) {
    throw refuse('must have five fields (minute, hour, day, month, weekday), or six with seconds.');
  }
  try {
    // `Cron` itself would take a text with a colon in it for a date.
    new CronPattern(cron, undefined, SYNTAX);
  } catch (error) {
    throw refuse(`is malformed: ${messageOf(error).replace('CronPattern: ', '')}`, error);
  }
  if (new Cron(cron, { ...SYNTAX, utcOffset: 0 }).nextRun(new Date(0))) return cron;
  throw refuse('never fires: no date matches it.');
};

/** A zone that this runtime knows, by a name that can mean no other. */
export const timeZoneRule: Rule<string> = (value, label) => {
  if (typeof value === 'string' && isTimeZone(value)) return value;
  throw new UsageError(
    `${label} must be 'UTC' or the name of a known time zone, such as 'Europe/Lisbon', not ${show(value)}.`,
    { code: 'INVALID_TIME_ZONE' },
  );
};

function isTimeZone(timeZone: string): boolean {
  // `Intl` takes abbreviations, but its BST is in Bangladesh and its EST has no summer time.
  if (/^[a-z]{3}$/i.test(timeZone)) return /^(UTC|GMT)$/i.test(timeZone);
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

export function ticksOf(cron: string, timeZone: string): Ticks {
  const pattern = new Cron(cron, { ...SYNTAX, timezone: timeZone });
  return {
    after: (time) => pattern.nextRun(new Date(time))?.getTime() ?? Infinity,
    latest(time) {
      const nextSecond = new Date(1000 * (Math.floor(time / 1000) + 1));
      return pattern.previousRuns(1, nextSecond)[0]?.getTime() ?? -Infinity;
    },
  };
}
