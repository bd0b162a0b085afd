// Usage: two-phase.js CONTENDER CALLERS TOTAL URL URL. Prints transactions a second.
import { openDatabase, statement } from 'trysail/database';
import { twoPhaseCommit } from 'trysail/two-phase';
import { drive } from '../harness.js';

const [name, callers, total, eastUrl, westUrl] = process.argv.slice(2);
const [east, west] = await Promise.all([openDatabase(eastUrl), openDatabase(westUrl)]);
const both = [east, west];
for (const db of both)
  await db.query('drop table if exists note; create table note (id int primary key)');
const coordinator = await twoPhaseCommit({ db: east, participants: { east, west } });
const write = statement('insert into note values ($1)');

const atomic = (id: number): Promise<unknown> =>
  coordinator.transaction((txs) =>
    Promise.all([txs.east, txs.west].map((tx) => tx.query(write, [id]))),
  );
const separate = (id: number): Promise<unknown> =>
  Promise.all(both.map((db) => db.transaction((tx) => tx.query(write, [id]))));

const start = performance.now();
await drive(Number(callers), Number(total), name === 'twoPhaseCommit' ? atomic : separate);
const seconds = (performance.now() - start) / 1000;

await coordinator.stop();
for (const db of both) {
  const { rowCount } = await db.query('select from note');
  if (rowCount !== Number(total)) throw new Error(`${name} wrote ${rowCount} rows, not ${total}.`);
  await db.close();
}
console.log(Number(total) / seconds);
