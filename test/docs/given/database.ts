import { openDatabase } from 'trysail/database';
import { startPostgres } from '../../support/postgres.js';

const server = await startPostgres();
export const url = await server.createDatabase();
export const db = await openDatabase(url);
await db.query(`
  create table account (id text primary key, balance int not null);
  insert into account values ('alice', 100), ('bob', 100)`);

export async function teardown(): Promise<void> {
  await db.close();
  await server.stop();
}
