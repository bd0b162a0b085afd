import { onAbort } from '../../core/caller-signal.js';
import { systemClock } from '../../core/clock.js';
import { TrysailError } from '../../core/errors.js';
import { Scope, sleep } from '../../core/scope.js';
import { persist } from '../../database/persist.js';

const LONGEST_PAUSE = 100;

/** Waits for conditions, as `idle` does, until the worker stops. */
export class Waits {
  private readonly stopping = new Scope();

  until(isMet: () => boolean | Promise<boolean>, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.stopping.cause) return reject(this.stopping.reason);
      const scope = new Scope();
      const aborted = (reason: unknown): void => {
        scope.abort(reason, 'caller');
        reject(reason);
      };
      const watcher = { aborted };
      const stopListening = onAbort(signal, aborted);
      this.stopping.watch(watcher);
      void poll(isMet, scope)
        .then(resolve, reject)
        .then(() => {
          stopListening();
          this.stopping.unwatch(watcher);
        });
    });
  }

  stop(): void {
    const details = { code: 'WORKER_STOPPED', outcome: 'not-run' } as const;
    this.stopping.abort(new TrysailError('The worker has stopped.', details), 'caller');
  }
}

/** In real time, so that a test with a manual clock need not drive it. */
async function poll(isMet: () => boolean | Promise<boolean>, scope: Scope): Promise<void> {
  const began = systemClock.now();
  while (!(await persist(systemClock, scope, async () => isMet()))) {
    await sleep(systemClock, Math.min(1 + (systemClock.now() - began) / 20, LONGEST_PAUSE), scope);
  }
}
