import { type Clock, systemClock } from '../../core/clock.js';
import { Emitter } from '../../core/emitter.js';
import { HookList } from '../../core/hook-list.js';
import { throttled } from '../../core/logger.js';
import { markingIdleTimeout } from '../../database/begin.js';
import { upkeepOf } from '../../database/shares.js';
import { type DatabaseClock, databaseClock } from '../../database/time.js';
import type { Database } from '../../database/types.js';
import type { ConsumerSettings } from './options.js';
import type { Claimant } from './store/claims.js';
import type { ConsumerEvents, ConsumerStats, Interceptor } from './types.js';

/** The figures of `ConsumerStats` that are counted as work goes on. */
type Counts = Omit<ConsumerStats, 'stream' | 'group' | 'state' | 'waiting' | 'running'>;

/** What the parts of one consumer share. */
export interface Context extends ConsumerSettings, Claimant {
  /** For polls, renewals and reports, which must not wait behind handlers. */
  readonly upkeep: Database;
  /** For the waits inside scheduling. */
  readonly timers: Clock;
  readonly events: Emitter<ConsumerEvents>;
  readonly counts: Counts;
  readonly databaseClock: DatabaseClock;
  /** Whether an event has been handled, dropped or set aside since the last report. */
  readonly pulse: { finished: boolean };
  /** What wraps each run of a handler, innermost first. */
  readonly interceptors: HookList<Interceptor>;
  /** Logs with the stream and group added. */
  log(level: 'warn' | 'error', fields: object, message: string): void;
}

export async function createContext(settings: ConsumerSettings, groupId: number): Promise<Context> {
  const { db, clock, logger, stream, group } = settings;
  const interceptors = new HookList<Interceptor>();
  if (settings.intercept) interceptors.add(settings.intercept);
  // A thousand failing keys must not flood the log.
  const log = throttled(logger, clock);
  // Events are dated by a database, whose time passes whatever a test's clock does.
  const dates = databaseClock(systemClock);
  await dates.sync(db);
  return {
    ...settings,
    groupId,
    // A live process times out before it.
    lease: markingIdleTimeout(settings.handlerTimeout),
    upkeep: upkeepOf(db),
    timers: clock === systemClock ? clock : orRealTime(clock),
    events: new Emitter(logger),
    log: (level, fields, message) => log[level]({ stream: stream.name, group, ...fields }, message),
    interceptors,
    databaseClock: dates,
    pulse: { finished: false },
    counts: {
      received: 0,
      handled: 0,
      duplicates: 0,
      parked: 0,
      failed: 0,
      blocked: 0,
      deadLettered: 0,
      commits: 0,
      rollbacks: 0,
      delay: 0,
    },
  };
}

/**
 * A clock that moves with real time as well as with `clock`. Scheduling waits for the database, the
 * broker or another instance, none of which a manual clock stops, so a test that never advances it must not hang.
 */
function orRealTime(clock: Clock): Clock {
  let [time, last, lastReal] = [0, clock.now(), systemClock.now()];
  return {
    now() {
      const [given, real] = [clock.now(), systemClock.now()];
      time += Math.max(given - last, real - lastReal);
      [last, lastReal] = [given, real];
      return time;
    },
    wallTime: () => clock.wallTime(),
    setTimer(callback, delay) {
      const cancel = (): void => timers.forEach((timer) => timer.cancel());
      const fire = (): void => {
        cancel();
        callback();
      };
      const real = systemClock.setTimer(fire, delay);
      const timers = [real, clock.setTimer(fire, delay)];
      return { cancel, ref: () => real.ref(), unref: () => real.unref() };
    },
  };
}
