import type { Clock } from './clock.js';
import { TimeoutError } from './errors.js';
import { setExpiry } from './expiry.js';
import { type Expiring, TimerList } from './timer-list.js';

/** The error for work that was given up on, and so may yet have its effect. */
export function timedOut(message: string): TimeoutError {
  return new TimeoutError(message, { code: 'TIMEOUT', outcome: 'unknown' });
}

/** Settles as `work` does, or rejects with what `late` returns once `delay` has passed. */
export function within<Value>(
  clock: Clock,
  delay: number,
  work: Promise<Value>,
  late: () => unknown,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const timer = setExpiry(clock, () => reject(late()), delay);
    void work.then(resolve, reject).then(() => timer.cancel());
  });
}

/** `within` for a wait on every call: all share one timer, and none makes a promise. */
export class TimeLimit {
  private readonly timers: TimerList;

  constructor(
    private readonly clock: Clock,
    readonly length: number,
    private readonly late: () => unknown,
  ) {
    this.timers = new TimerList(clock);
  }

  /** Calls one of the two, once. */
  watch<Value>(
    work: Promise<Value>,
    succeed: (value: Value) => void,
    fail: (error: unknown) => void,
  ): void {
    const waiting: Expiring = {
      previous: undefined,
      following: undefined,
      expiresAt: this.clock.now() + this.length,
      expire: () => fail(this.late()),
    };
    this.timers.add(waiting);
    work.then(
      (value) => this.timers.remove(waiting) && succeed(value),
      (error) => this.timers.remove(waiting) && fail(error),
    );
  }
}
