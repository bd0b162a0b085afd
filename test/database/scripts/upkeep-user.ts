// Usage: upkeep-user.ts URL. Uses every pool beside a user's own, ends only that one, and should exit.
import pg from 'pg';
import { openDatabase } from '../../../src/database/index.js';
import { backgroundOf, upkeepOf } from '../../../src/database/shares.js';

const pool = new pg.Pool({
  connectionString: process.argv[2],
  max: 1,
  min: 1,
  idleTimeoutMillis: 0,
});
const db = await openDatabase(pool);
await upkeepOf(db).query('select');
await backgroundOf(db).transaction((tx) => tx.query('select'));
await pool.end();
process.disconnect?.();
