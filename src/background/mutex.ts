import { systemClock } from '../core/clock.js';
import { untilAborted, WaitQueue } from '../core/wait-queue.js';

/** A `Map`, or a `WeakMap` so that work which never ends does not keep its key in memory. */
type Queues<Key> = Pick<Map<Key, WaitQueue>, 'get' | 'delete'> & {
  set(key: Key, queue: WaitQueue): unknown;
};

/** Runs the work of each key one at a time, in the order given. A key that is free costs no memory. */
export class KeyedMutex<Key> {
  constructor(private readonly queues: Queues<Key> = new Map()) {}

  /** Settles as `work` does. If the key is free, `work` starts before this returns. */
  async run<Result>(key: Key, work: () => Promise<Result>): Promise<Result> {
    let queue = this.queues.get(key);
    if (queue) await queue.wait(untilAborted(undefined));
    else this.queues.set(key, (queue = new WaitQueue(systemClock)));
    try {
      return await work();
    } finally {
      if (queue.size > 0) queue.release();
      else this.queues.delete(key);
    }
  }
}
