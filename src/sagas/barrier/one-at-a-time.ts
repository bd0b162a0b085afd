import { Ambient } from '../../core/ambient.js';

/** The barriers that are running. Each owns the queue that barriers inside it wait in. */
const running = new Ambient<{ handle: object }>();
const lastIn = new WeakMap<object, Promise<unknown>>();

/**
 * Runs the barriers of one transaction one at a time. Side by side, one's rollback to its savepoint
 * would take back the other's work, and two with one key would both find it free.
 */
export function oneAtATime<Result>(handle: object, work: () => Promise<Result>): Promise<Result> {
  const queue = running.find((outer) => outer.handle === handle) ?? handle;
  const start = (): Promise<Result> => running.run({ handle }, work);
  const result = lastIn.get(queue)?.then(start) ?? start();
  lastIn.set(
    queue,
    result.catch(() => {}),
  );
  return result;
}
