import { type Backoff, backoffRule } from '../core/backoff.js';
import type { Environment } from '../core/environment.js';
import { notify } from '../core/guard.js';
import { isWorthLogging } from '../core/logger.js';
import { stopWithin } from './stop.js';
import { inBackground } from './task.js';

/**
 * When to run again: `true` at once, as there is more to do; a number of milliseconds, if that is
 * sooner than the interval; otherwise at the next wake or poll.
 */
export type NextPass = boolean | number | undefined | void;

export interface LoopOptions extends Environment {
  /** Names the loop in logs, such as `'relay'`. */
  name: string;
  /** One pass. Passes never overlap. `signal` is aborted by `stop`. */
  run(signal: AbortSignal): Promise<NextPass>;
  /** The longest wait between passes, in milliseconds. */
  interval: number;
  /** The wait after a pass that threw, which `wake` does not cut short. Default: 100 ms, doubling to 5 s. */
  backoff?: Backoff | undefined;
  /** Told of each pass that threw, as well as the logger. */
  onError?: ((error: unknown, failures: number) => unknown) | undefined;
  /** Whether the waiting loop keeps the process alive. Default: true. */
  keepAlive?: boolean | undefined;
  /** How long `stop` waits for the pass in progress, in milliseconds. Default: until it ends. */
  stopTimeout?: number | undefined;
}

export interface Loop {
  /** Asks for a pass now. During a pass it asks for one more, so no wake is lost. */
  wake(): void;
  /** Waits for the pass in progress, and starts no other. */
  stop(): Promise<void>;
}

const standardBackoff = backoffRule({ max: '5s' })(undefined, 'backoff');

/** Runs passes, from now until `stop`, free of the deadline of any request that starts or wakes it. */
export function startLoop(options: LoopOptions): Loop {
  const { name, interval, stopTimeout, clock, logger, backoff = standardBackoff } = options;
  const stopping = new AbortController();
  let failures = 0;
  let woken = false;
  let endWait: (() => void) | undefined;

  function wait(delay: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = clock.setTimer(() => endWait?.(), delay);
      if (options.keepAlive === false) timer.unref();
      endWait = () => {
        endWait = undefined;
        timer.cancel();
        resolve();
      };
    });
  }

  function report(err: unknown): void {
    notify(logger, 'onError', () => options.onError?.(err, failures));
    if (!isWorthLogging(failures)) return;
    logger.error({ err, loop: name, failures }, 'Background work failed, and will be retried.');
  }

  /** Runs one pass, and returns the wait before the next. */
  async function pass(): Promise<number> {
    woken = false;
    try {
      const next = await options.run(stopping.signal);
      failures = 0;
      if (next === true || woken) return 0;
      return typeof next === 'number' && next < interval ? next : interval;
    } catch (error) {
      if (error === stopping.signal.reason && stopping.signal.aborted) return 0;
      failures++;
      report(error);
      return backoff(failures);
    }
  }

  async function repeat(): Promise<void> {
    // The caller gets its handle before the first pass, which may want to use it.
    await Promise.resolve();
    while (!stopping.signal.aborted) {
      const delay = await pass();
      if (stopping.signal.aborted) return;
      // The embedded engine answers without I/O, so a busy loop must let the event loop turn.
      if (delay <= 0 || (woken && failures === 0)) await new Promise(setImmediate);
      else await wait(delay);
    }
  }

  const finished = inBackground(repeat);
  return {
    wake() {
      woken = true;
      if (failures === 0) endWait?.();
    },
    async stop() {
      stopping.abort();
      endWait?.();
      await (stopTimeout === undefined ? finished : stopWithin(clock, stopTimeout, finished));
    },
  };
}
