import type { Clock } from '../../core/clock.js';
import { timedOut, within } from '../../core/within.js';
import type { Broker, OutgoingMessage } from '../brokers/broker.js';

const PUBLISH_TIMEOUT = 60_000;

/** Trysail's brokers give up sooner. This keeps any other from holding the relay for ever, in silence. */
export async function publishWithin(
  broker: Broker,
  clock: Clock,
  messages: readonly OutgoingMessage[],
): Promise<void> {
  await within(clock, PUBLISH_TIMEOUT, Promise.resolve(broker.publish(messages)), () =>
    timedOut('Broker.publish did not answer within a minute.'),
  );
}
