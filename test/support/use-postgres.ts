import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type Database, type DatabaseOptions, openDatabase } from '../../src/database/index.js';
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
