// Handles a backlog of large events, in a process with a small heap.
import { openDatabase } from '../../src/database/index.js';
import { postgresBroker, startConsumer } from '../../src/events/index.js';
import { accounts } from './bank.js';

const db = await openDatabase(process.argv[2] ?? '');
const broker = postgresBroker(db);
const handlers = { noted: () => new Promise((resolve) => setTimeout(resolve, 10)) };
const ledger = await startConsumer({ db, broker, stream: accounts, group: 'ledger', handlers });
let most = 0;
ledger.on('handled', () => (most = Math.max(most, ledger.stats().waiting)));
await ledger.idle();
process.send?.({ handled: ledger.stats().handled, most });
