// Takes a lock, asks for far more than a socket holds, and freezes before reading any of it.
import { openDatabase } from '../../../src/database/index.js';

const db = await openDatabase(process.argv[2]);
await db.transaction(
  async (tx) => {
    await tx.query('select from note where id = 1 for update');
    tx.queue(`select repeat('x', 100000) from generate_series(1, 5000)`);
    await new Promise((resolve) => process.send?.('locked', resolve));
    process.kill(process.pid, 'SIGSTOP');
  },
  { idleTimeout: '3s' },
);
