import { KeyedMutex } from '../../background/mutex.js';
import { Ambient } from '../../core/ambient.js';

/** The barriers that are running. Those inside one wait for each other, and not for it. */
const running = new Ambient<{ handle: object }>();
const mutex = new KeyedMutex<object>(new WeakMap());

/**
 * Runs the barriers of one transaction one at a time. Side by side, one's rollback to its savepoint
 * would take back the other's work, and two with one key would both find it free.
 */
export function oneAtATime<Result>(handle: object, work: () => Promise<Result>): Promise<Result> {
  const owner = running.find((outer) => outer.handle === handle) ?? handle;
  return mutex.run(owner, () => running.run({ handle }, work));
}
