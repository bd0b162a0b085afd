import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type Database, type DatabaseOptions, openDatabase } from '../../src/database/index.js';
import { startPgbouncer } from './pgbouncer.js';
import { type PostgresOptions, startPostgres, type TestPostgres } from './postgres.js';

export interface PostgresFixture {
  readonly server: TestPostgres;
  /** Makes an empty database, and returns its URL. */
  createDatabase(): Promise<string>;
  /** Opens `url`, or else a new database, and closes it after the test. Call it in a test or `beforeEach`. */
  open(options?: DatabaseOptions & { url?: string }): Promise<Database>;
}

/** Gives the enclosing suite a PostgreSQL of its own. */
export function usePostgres(options?: PostgresOptions): PostgresFixture {
  let server: TestPostgres;
  beforeAll(async () => {
    server = await startPostgres(options);
  });
  afterAll(() => server?.stop());
  return {
    get server() {
      return server;
    },
    createDatabase: () => server.createDatabase(),
    async open({ url, ...rest } = {}) {
      const db = await openDatabase(url ?? (await server.createDatabase()), rest);
      onTestFinished(() => db.close());
      return db;
    },
  };
}

/** Puts PgBouncer in front of a database until the test ends, and returns the URL that goes through it. */
export async function throughPooler(url: string): Promise<string> {
  const pooler = await startPgbouncer(url);
  onTestFinished(() => pooler.stop());
  return pooler.url;
}
