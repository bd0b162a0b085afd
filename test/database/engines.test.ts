import pg from 'pg';
import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { type Database, openDatabase } from '../../src/database/index.js';
import { describeWith } from '../support/describe-with.js';
import { startPgbouncer } from '../support/pgbouncer.js';
import { usePostgres } from '../support/use-postgres.js';
import { CREATE_NOTES } from './helpers.js';
import { querySuite } from './query-suite.js';
import { transactionSuite } from './transaction-suite.js';

function conformance(open: (later: (() => unknown)[]) => Promise<Database>): void {
  const later: (() => unknown)[] = [];
  let db: Database;
  beforeAll(async () => {
    db = await open(later);
  });
  beforeEach(() => db.query(CREATE_NOTES).then(() => {}));
  afterAll(async () => {
    await db.close();
    for (const cleanUp of later) await cleanUp();
  });
  querySuite(() => db);
  transactionSuite(() => db);
}

describe('the embedded engine', () => conformance(() => openDatabase({ memory: true })));

describeWith('postgres', 'PostgreSQL', () => {
  const postgres = usePostgres();

  describe('by URL', () => conformance(async () => openDatabase(await postgres.createDatabase())));

  describe("through the user's own pool, which does not pipeline", () =>
    conformance(async (later) => {
      const pool = new pg.Pool({ connectionString: await postgres.createDatabase(), max: 4 });
      later.push(() => pool.end());
      return openDatabase(pool);
    }));

  describeWith('pgbouncer', 'behind PgBouncer in transaction mode', () =>
    conformance(async (later) => {
      const pooler = await startPgbouncer(await postgres.createDatabase());
      later.push(() => pooler.stop());
      return openDatabase(pooler.url);
    }),
  );
});
