import type { Broker } from '../../src/events/brokers/broker.js';
import { natsBroker } from '../../src/events/brokers/nats/index.js';
import { rabbitmqBroker } from '../../src/events/brokers/rabbitmq/index.js';

/** Connects to the kind of broker that the URL names. */
export function openBroker(url: string, prefix: string): Promise<Broker> {
  return url.startsWith('amqp')
    ? rabbitmqBroker({ url, prefix })
    : natsBroker({ servers: url, prefix });
}
