import { isolateFailure, type Settled } from '../../background/isolate.js';
import type { Clock } from '../../core/clock.js';
import { timedOut, within } from '../../core/within.js';
import type { Broker, OutgoingMessage } from '../brokers/broker.js';
import { isMessageRefusal } from '../brokers/errors.js';

/** Trysail's brokers give up sooner. This keeps any other from holding the relay for ever, in silence. */
const PUBLISH_TIMEOUT = 60_000;
const late = () => timedOut('Broker.publish did not answer within a minute.');

/** Publishes items together, or in parts if the broker refuses a message, and says how each ended. */
export function publishIsolating<Item>(
  { broker, clock }: { broker: Broker; clock: Clock },
  items: readonly Item[],
  toMessages: (some: readonly Item[]) => OutgoingMessage[],
): Promise<Settled<void>[]> {
  return isolateFailure(items, {
    async run(some) {
      await within(clock, PUBLISH_TIMEOUT, Promise.resolve(broker.publish(toMessages(some))), late);
    },
    shouldSplit: isMessageRefusal,
  });
}
