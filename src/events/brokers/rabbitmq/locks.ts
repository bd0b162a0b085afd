import { KeyedMutex } from '../../../background/mutex.js';
import type { Clock } from '../../../core/clock.js';
import { sleep } from '../../../core/scope.js';
import { unless } from '../errors.js';
import type { Connection } from './connection.js';

const RESOURCE_LOCKED = 405;
const LOCK = { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } };

/** Locks across processes. An exclusive queue serves as one: it goes when its owner's connection does. */
export class Locks {
  private readonly mutex = new KeyedMutex<string>();

  constructor(
    private readonly connection: Connection,
    private readonly clock: Clock,
  ) {}

  /** The server grants a lock to the whole connection, so callers on this one wait for each other here. */
  hold<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const { connection, clock } = this;
    const take = () => connection.run((channel) => channel.assertQueue(name, LOCK));
    // If this fails the connection is gone, and the lock with it.
    const free = () => connection.run((channel) => channel.deleteQueue(name)).catch(() => {});
    return this.mutex.run(name, async () => {
      while (!(await unless([RESOURCE_LOCKED], take()))) await sleep(clock, 25);
      return work().finally(free);
    });
  }
}
