import { openDatabase } from 'trysail/database';
import { twoPhaseCommit } from 'trysail/two-phase';
import { startPostgres } from '../../support/postgres.js';

const server = await startPostgres();
export const east = await openDatabase(await server.createDatabase());
export const west = await openDatabase(await server.createDatabase());
for (const db of [east, west]) await db.query('create table account (id text, balance int)');
export const coordinator = await twoPhaseCommit({ db: east, participants: { east, west } });

export async function teardown(): Promise<void> {
  await coordinator.stop();
  await Promise.all([east.close(), west.close()]);
  await server.stop();
}
