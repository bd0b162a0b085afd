import { setTimeout as pause } from 'node:timers/promises';
import type { Logger } from 'trysail';

/** The failures here are staged, and the console is where to look at them. */
export const quiet: Logger = { info() {}, warn() {}, error() {} };

/** Starts `work` about every `interval` ms, in slow waves, until the function that it returns is called. */
export function keepDoing(
  interval: number,
  work: (turn: number) => Promise<unknown>,
): () => Promise<void> {
  const running = new Set<Promise<unknown>>();
  let isStopped = false;
  const finished = (async () => {
    for (let turn = 1; !isStopped; turn++) {
      const started = work(turn)
        .catch(console.error)
        .finally(() => running.delete(started));
      running.add(started);
      await pause(interval * (0.5 + Math.random()) * (1 + Math.sin(Date.now() / 6000) / 4));
    }
    await Promise.all(running);
  })();
  return () => {
    isStopped = true;
    return finished;
  };
}
