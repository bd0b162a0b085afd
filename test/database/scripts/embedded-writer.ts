// Holds an embedded database, and commits a note for each number that it is sent.
import { openDatabase } from '../../../src/database/index.js';

const db = await openDatabase({ directory: process.argv[2] as string });
await db.query('create table if not exists note (id int primary key)');
process.on('message', (id) => {
  void db
    .transaction((tx) => tx.query('insert into note values ($1)', [id]))
    .then(() => process.send?.(id));
});
process.send?.('open');
