// Usage: two-phase.js CONTENDER URL URL CALLERS... Prints transactions a second for each.

import { openDatabase, statement } from 'trysail/database';
import { twoPhaseCommit } from 'trysail/two-phase';
import { SCALE } from '../size.js';
import { ratesOf } from './rounds.js';

const [name, eastUrl, westUrl, ...callers] = process.argv.slice(2);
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

const writeBoth = name === 'twoPhaseCommit' ? atomic : separate;
let total = 0;
const call = (): Promise<unknown> => writeBoth(total++);
const rates = await ratesOf(callers.map((count) => ({ callers: Number(count) * SCALE, call })));

await coordinator.stop();
for (const db of both) {
  const { rowCount } = await db.query('select from note');
  if (rowCount !== total) throw new Error(`${name} wrote ${rowCount} rows, not ${total}.`);
  await db.close();
}
console.log(JSON.stringify(rates));
