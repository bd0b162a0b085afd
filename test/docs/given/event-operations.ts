import { startConsumer } from 'trysail/events';
import { accounts, broker, db } from './events.js';

export { db, db as producer, teardown } from './events.js';

const handlers = { deposited: () => {} };
await (await startConsumer({ db, broker, stream: accounts, group: 'ledger', handlers })).stop();
