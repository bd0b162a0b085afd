// Usage: silent-closer.ts URL. Closes while every pool waits for a silent server, and should exit.
import { once } from 'node:events';
import { openDatabase } from '../../../src/database/index.js';
import { upkeepOf } from '../../../src/database/shares.js';

const db = await openDatabase(process.argv[2], { connectTimeout: '1h', closeTimeout: '200ms' });
process.send?.('open');
await once(process, 'message');
void Promise.allSettled([db, db, upkeepOf(db), upkeepOf(db)].map((each) => each.query('select')));
db.listen('work', () => {});
await db.close();
process.disconnect?.();
