import { UsageError } from '../../core/errors.js';
import { listOf, nested, type Rule, rule, type Settings, withDefault } from '../../core/options.js';
import { show } from '../../core/show.js';
import { isName } from '../../database/names.js';
import { partRules } from '../new-job.js';
import type { JobOptions } from '../types.js';
import { cronRule, timeZoneRule } from './cron.js';

/** When a schedule ticks. */
export interface ScheduleOptions extends Pick<JobOptions, 'key' | 'priority' | 'metadata'> {
  /** Tells it from this job's other schedules, and stays the same when its cron text changes. */
  name: string;
  /** Minute, hour, day, month and weekday, as in `'0 8 * * 1'`, with seconds before them if you like. */
  cron: string;
  /** Such as `'Europe/Lisbon'`. Default: `'UTC'`. */
  timeZone?: string | undefined;
}

/** Adds a job at each tick, with the schedule's name and the tick's time as `metadata.schedule` and `metadata.tick`. */
export type Schedule<Input = unknown> = ScheduleOptions &
  (undefined extends Input ? { data?: Input } : { data: Input });

/** It must fit in a job's id, beside a time. */
const LONGEST_NAME = 200;

const rules = {
  name: rule<string>(
    `well-formed text of 1 to ${LONGEST_NAME} characters, none of them NUL`,
    (value) => isName(value) && value.length <= LONGEST_NAME,
  ),
  cron: cronRule,
  timeZone: withDefault(timeZoneRule, 'UTC'),
  ...partRules,
};

export type ScheduleSettings = Settings<typeof rules>;

export const schedulesRule: Rule<ScheduleSettings[]> = (value = [], label) => {
  const schedules = listOf('schedules', nested(rules))(value, label);
  const names = new Set<string>();
  for (const { name } of schedules) {
    if (names.has(name)) throw new UsageError(`${label} has two named ${show(name)}.`);
    names.add(name);
  }
  return schedules;
};
