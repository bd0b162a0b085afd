// A relay that never hears back from its broker, for its parent to kill or freeze in mid-batch.
import { openDatabase } from '../../src/database/index.js';
import { natsBroker } from '../../src/events/brokers/nats/index.js';
import { startRelay } from '../../src/events/relay/index.js';

const [databaseUrl, servers = ''] = process.argv.slice(2);
const nats = await natsBroker({ servers });
await startRelay({
  db: await openDatabase(databaseUrl),
  lease: '1s',
  broker: {
    ...nats,
    async publish(messages) {
      await nats.publish(messages.slice(0, 1));
      process.send?.('sending');
      await new Promise(() => {});
    },
  },
});
