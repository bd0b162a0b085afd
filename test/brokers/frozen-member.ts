// Holds every message that it gets, and says so, until its parent stops it.
import { openDatabase } from '../../src/database/index.js';
import { natsBroker } from '../../src/events/brokers/nats/index.js';
import { postgresBroker } from '../../src/events/brokers/postgres/index.js';
import { rabbitmqBroker } from '../../src/events/brokers/rabbitmq/index.js';

const [url = '', stream = ''] = process.argv.slice(2);
const broker = url.startsWith('nats')
  ? await natsBroker({ servers: url })
  : url.startsWith('amqp')
    ? await rabbitmqBroker({ url })
    : postgresBroker(await openDatabase(url));

await broker.subscribe({
  stream,
  group: 'listeners',
  prefetch: 10,
  ackTimeout: 3000,
  onMessages: () => process.send?.('holding'),
});
