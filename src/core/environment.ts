import { type Clock, systemClock } from './clock.js';
import { consoleLogger, type Logger, shielded } from './logger.js';
import { shaped, withDefault } from './options.js';

/** Where a part gets the time, and where it reports. This logger never throws. */
export interface Environment {
  readonly clock: Clock;
  readonly logger: Logger;
}

/** The options that every part with timers or background errors takes. */
export interface EnvironmentOptions {
  /** The source of time. Default: the system's. */
  clock?: Clock | undefined;
  /** Where errors go that have no caller to go to. Default: the console. */
  logger?: Logger | undefined;
}

const loggerRule = shaped<Logger>('a logger with info, warn and error', 'info', 'warn', 'error');

/** The rules for `EnvironmentOptions`. */
export const environmentRules = {
  clock: withDefault(shaped<Clock>('a clock', 'now', 'wallTime', 'setTimer'), systemClock),
  logger: withDefault((value, label) => shielded(loggerRule(value, label)), consoleLogger),
};
