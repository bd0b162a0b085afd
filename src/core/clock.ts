/** A callback waiting on a clock. */
export interface Timer {
  cancel(): void;
  /** Makes it keep the process alive, as a new timer does. */
  ref(): void;
  /** Lets the process exit without waiting for it. */
  unref(): void;
}

/** The source of time. Tests pass `manualClock()` from `trysail/testing`. */
export interface Clock {
  /** Milliseconds from an arbitrary start. Never goes back. */
  now(): number;
  /** Milliseconds since 1970. */
  wallTime(): number;
  /** Calls back once, no sooner than `delay` milliseconds from now. */
  setTimer(callback: () => void, delay: number): Timer;
}

// Importing `node:process` would read all of its properties, which takes 5 ms.
const { hrtime } = process;
const [STARTED] = hrtime();

/** What `performance.now()` reads, without its checks: a timeout reads the time on every call. */
function now(): number {
  const time = hrtime();
  return (time[0] - STARTED) * 1000 + time[1] / 1e6;
}

const LONGEST_NATIVE_DELAY = 2 ** 31 - 1;

/** `setTimeout` can fire a millisecond early, and at once past 24 days, so this one checks the time. */
class SystemTimer implements Timer {
  private readonly dueAt: number;
  private native: NodeJS.Timeout;
  private polling: NodeJS.Immediate | undefined = undefined;

  constructor(
    private readonly callback: () => void,
    delay: number,
  ) {
    this.dueAt = now() + delay;
    this.native = this.arm(delay);
  }

  cancel(): void {
    clearTimeout(this.native);
    clearImmediate(this.polling);
  }

  ref(): void {
    this.native.ref();
  }

  unref(): void {
    this.native.unref();
  }

  private arm(delay: number): NodeJS.Timeout {
    return setTimeout(() => this.wake(), Math.min(Math.ceil(delay), LONGEST_NATIVE_DELAY));
  }

  private wake(): void {
    const left = this.dueAt - now();
    // Node runs timers before it reads sockets, and what has arrived there came first.
    if (left <= 0) return void (this.polling = setImmediate(this.callback));
    const keepsAlive = this.native.hasRef();
    this.native = this.arm(left);
    if (!keepsAlive) this.native.unref();
  }
}

/** Real time: the default wherever `clock` is an option. */
export const systemClock: Clock = {
  now,
  wallTime: () => Date.now(),
  setTimer: (callback, delay) => new SystemTimer(callback, Math.max(0, delay)),
};
