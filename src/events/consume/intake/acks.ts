import type { Timer } from '../../../core/clock.js';
import { notify } from '../../../core/guard.js';
import type { Delivery } from '../../brokers/broker.js';
import type { Context } from '../context.js';
import type { Entry } from '../keys/lane.js';
import type { FlowControl } from './flow.js';

const LONGEST_DELAY = 10;

/** Answers the broker. A fault is only logged: the message comes again, and is dropped if it was handled. */
export function settle(
  { logger }: Context,
  delivery: Delivery,
  how: 'ack' | 'release' | 'extend',
): void {
  notify(logger, how, () => delivery[how]?.());
}

/** Tells the broker that it may forget these events. */
export function acknowledge(context: Context, entries: readonly Entry[]): void {
  for (const { deliveries } of entries) {
    for (const delivery of deliveries.splice(0)) settle(context, delivery, 'ack');
  }
}

/** Acknowledges committed events together, which saves a system call for each. */
export class Acks {
  private readonly owed: Entry[] = [];
  private timer: Timer | undefined;

  constructor(
    private readonly context: Context,
    private readonly flow: FlowControl,
  ) {}

  add(entries: readonly Entry[]): void {
    for (const entry of entries) this.owed.push(entry);
    // They must not hold much of the broker's window. Deferred, so that the next transaction starts first.
    if (this.owed.length >= this.flow.window / 10) setImmediate(() => this.flush());
    else this.timer ??= this.context.timers.setTimer(() => this.flush(), LONGEST_DELAY);
  }

  flush(): void {
    this.timer?.cancel();
    this.timer = undefined;
    acknowledge(this.context, this.owed.splice(0));
  }
}
