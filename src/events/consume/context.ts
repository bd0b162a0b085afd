import type { Emitter } from '../../core/emitter.js';
import { type HookList } from '../../core/hook-list.js';
import type { DatabaseClock } from './database-clock.js';
import type { ConsumerSettings } from './options.js';
import type { ConsumerEvents, ConsumerStats, Interceptor } from './types.js';

/** The figures of `ConsumerStats` that are counted as work goes on. */
export type Counts = Omit<ConsumerStats, 'stream' | 'group' | 'state' | 'waiting' | 'running'>;

/** What the parts of one consumer share. */
export interface Context extends ConsumerSettings {
  readonly groupId: number;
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
