// Sends a backlog of large events on a small heap, then replays it, and tells its parent how much went.
import { openDatabase } from '../../src/database/index.js';
import { replayEvents, startRelay } from '../../src/events/relay/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';

const db = await openDatabase(process.argv[2]);
const sent = { events: 0, large: 0 };
const relay = await startRelay({
  db,
  broker: {
    ...memoryBroker(),
    async publish(messages) {
      sent.events += messages.length;
      sent.large += messages.filter(({ body }) => body.length > 900_000).length;
    },
  },
});
await relay.idle();
await replayEvents(db, { stream: 'notes' });
await relay.idle();
process.send?.(sent);
